"""Time and peak memory of registering a large CSV in a workspace.

    python tests/benchmarks/registration.py [--megabytes 1024] [--folder DIR]

It needs about three times the file's size on disk, erases what it wrote, and fails above 2 GB of memory.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from fivelock import Spec, Workspace
from fivelock.spec.columns import Column

MOST_MEMORY = 2 * 10**9
CITIES = ["Zürich", "Genève", "Bern", "Basel", "Lausanne", "St. Gallen"]
COLUMNS = {
    "city": Column(keys=CITIES),
    "ward": Column(keys="private"),
    "paid on": Column(dates=("2024-01-01", "2026-12-31")),
    "amount": Column(bounds=(0, 5000)),
    "age": Column(bounds=(0, 110)),
    "insured": Column(keys=[True, False]),
}


def write_payments(path: Path, size: int) -> None:
    """About five rows a person, in no order, with a unique receipt for each row: the hard case for memory."""
    random, rows, written = np.random.default_rng(1), 100_000, 0
    with path.open("wb") as file:
        while file.tell() < size:
            people = random.integers(0, size // 350, rows)
            batch = {
                "receipt": pc.binary_join_element_wise("R", pa.array(np.arange(rows) + written).cast("string"), "-"),
                "person": pc.utf8_lpad(pa.array(people).cast("string"), 9, "0"),
                "city": pa.array(CITIES).take(people % len(CITIES)),
                "ward": random.integers(1, 400, rows),
                "paid on": np.datetime64("2024-01-01") + random.integers(0, 1095, rows),
                "amount": pa.array(random.lognormal(5, 1.5, rows).round(2), mask=random.random(rows) < 0.02),
                "age": people % 83 + 18,
                "insured": pa.array(["yes", "no"]).take(people % 7 // 5),
            }
            pyarrow.csv.write_csv(pa.table(batch), file, pyarrow.csv.WriteOptions(include_header=not written))
            written += rows


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--folder", type=Path, help="where to work; not a folder that is held in memory")
    options = parser.parse_args()
    with TemporaryDirectory(dir=options.folder) as name:
        source, folder = Path(name, "payments.csv"), Path(name, "workspace")
        # Another process writes the file, so that its memory is not counted.
        writer = multiprocessing.Process(target=write_payments, args=(source, options.megabytes * 2**20))
        writer.start()
        writer.join()

        started, processor = time.perf_counter(), time.process_time()
        about = {"name": "payments", "source": source, "unit": "person"}
        dataset = Workspace(folder).register(Spec(dataset=about, budget={"epsilon": 1}, columns=COLUMNS))
        finished = time.perf_counter()

        profile = dataset.steward.table().profile.reveal()
        print(
            f"file         {source.stat().st_size / 1e9:.2f} GB, {profile.rows:,} rows, {len(profile.columns)} columns"
        )
        print(f"registering  {finished - started:.0f} s")
        print(f"processor    {time.process_time() - processor:.0f} s")
        print(f"peak memory  {peak_memory() / 1e9:.2f} GB")
        prepared = pq.read_metadata(next(folder.rglob("rows.parquet")))
        right = prepared.num_rows == profile.rows and profile.unit_candidates[0] == "person"
    return 0 if right and peak_memory() < MOST_MEMORY else 1


if __name__ == "__main__":
    sys.exit(main())

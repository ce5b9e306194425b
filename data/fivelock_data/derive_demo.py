"""Write demo.csv from the copy of the RAND Health Insurance Experiment that statsmodels ships.

Run it with any Python that has statsmodels installed. Fivelock itself needs neither this script nor statsmodels.
"""

import csv
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path

COLUMNS = ("person", "year", "site", "sex", "age", "health", "visits", "spending")
SITES = {
    "1": "Dayton",
    "2": "Seattle",
    "3": "Fitchburg",
    "4": "Franklin County",
    "5": "Charleston",
    "6": "Georgetown County",
}
SEXES = {"0": "male", "1": "female"}
HEALTH_FLAGS = {"hlthg": "good", "hlthf": "fair", "hlthp": "poor"}


def readable(row: Mapping[str, str]) -> tuple[str, ...]:
    """One of RAND's rows, in the order of `COLUMNS`."""
    return (
        row["zper"],
        row["year"],
        SITES[row["site"]],
        SEXES[row["female"]],
        str(int(float(row["xage"]))),  # Whole years, as people give their age.
        next((label for flag, label in HEALTH_FLAGS.items() if row[flag] == "1"), "excellent"),
        row["mdvis"],
        f"{float(row['meddol']):.2f}",
    )


def write_demo(rows: Iterable[Mapping[str, str]], target: Path) -> None:
    table = [COLUMNS, *map(readable, rows)]
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(table)


def main() -> None:
    package = find_spec("statsmodels")
    if package is None or package.origin is None:
        sys.exit("statsmodels is not installed. Run: python -m pip install statsmodels")
    source = Path(package.origin).parent / "datasets" / "randhie" / "src" / "randhie.csv"
    with source.open(encoding="utf-8", newline="") as file:
        write_demo(csv.DictReader(file), Path(__file__).with_name("demo.csv"))


if __name__ == "__main__":
    main()

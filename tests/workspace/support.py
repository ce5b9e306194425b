"""A small table and its spec, for the tests of the workspace and the commands."""

import csv
from pathlib import Path

from fivelock import Query, Spec

COLUMNS = {"pay": {"bounds": [0, 100]}, "site": {"keys": ["N", "S", "W"]}}


def people(count=300, shift=0):
    return [{"id": f"p{n}", "pay": (7 * n + shift) % 100, "site": "NS"[n % 2]} for n in range(count)]


def write_csv(path: Path, rows) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def spec_of(source, *queries, name="staff", unit="id", budget=None, columns=None, policy=None, **about) -> Spec:
    return Spec(
        dataset={"name": name, "source": source, "unit": unit, "one_row_per_unit": unit is None, **about},
        budget=budget or {"epsilon": 1},
        policy=policy or {},
        columns=COLUMNS if columns is None else columns,
        queries=queries,
    )


def count(epsilon=0.1, variant=None, **fields) -> Query:
    """Counts with different variants are different queries with the same true answer."""
    where = [] if variant is None else [{"column": "pay", "op": "<", "value": 1000 + variant}]
    return Query(**{"statistics": ["count"], "epsilon": epsilon, "max_rows": 1, "where": where, **fields})


def mean(epsilon=0.1, **fields) -> Query:
    return Query(**{"statistics": ["mean"], "column": "pay", "epsilon": epsilon, "max_rows": 1, **fields})


def codes(refusal) -> list[str]:
    return [finding.code for finding in refusal.value.findings]


def kinds(dataset) -> list[str]:
    return [entry.kind for entry in dataset.entries()]


def stored_files(folder: Path) -> list[Path]:
    """Every file that could hold a row."""
    return sorted(path for part in ("datasets", "scratch") for path in (folder / part).rglob("*") if path.is_file())

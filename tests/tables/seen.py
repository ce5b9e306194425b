"""What a steward and the engine see of a table, as plain values."""

import csv
import io
from datetime import date

import pandas as pd
import pyarrow.parquet as pq

from fivelock.spec.columns import Column
from fivelock.tables import Table, prepare

NUMBER = Column(bounds=(0, 1))
DATE = Column(dates=(date(2000, 1, 1), date(2030, 1, 1)))

HEADER = ["person", "town", "seen", "fee"]
VISITS = [
    ["04", "Århus", date(2025, 3, 14), 1250.75],
    ["4", "Köln", date(2025, 11, 2), None],
    ["19", "Köln", date(2025, 1, 27), -8.5],
    ["19", "Oslo", date(2025, 7, 7), 30.0],
]


def as_csv(rows: list[list[object]], delimiter: str = ",", ending: str = "\n") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(rows)
    return text.getvalue()


CLEAN = as_csv([HEADER, *VISITS])


def rows(table: Table) -> list[list[object]]:
    frame = table.preview(10_000).reveal()
    return [[None if pd.isna(value) else value for value in row] for row in frame.itertuples(index=False)]


def notes(table: Table) -> str:
    return "\n".join(table.profile.reveal().notes)


def prepared(table: Table, unit: str | None, columns: dict[str, Column]) -> dict[str, list[object]]:
    return pq.read_table(prepare(table, unit, columns, table.folder.with_suffix(".parquet")).path).to_pydict()

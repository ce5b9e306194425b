"""The rows that the diagnostics work on."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fivelock.engine.sql import ROWS, Scan
from fivelock.privacy.context import Context
from fivelock.spec.columns import Column
from fivelock.tables import Table, prepare, scratch
from fivelock.tables.connection import connect, parquet


@dataclass(frozen=True)
class Material:
    table: Table
    rows: Path
    """The file that `tables.prepare` wrote for the context's unit and columns."""
    context: Context
    temp: Path

    def scan(self) -> Scan:
        return Scan(self.context.columns)

    def fetch(self, sql: str, scan: Scan) -> list[tuple[Any, ...]]:
        with connect(self.temp) as database:
            database.execute(f"CREATE TEMP VIEW {ROWS} AS SELECT * FROM {parquet(self.rows)}")
            for name, table in scan.tables.items():
                database.register(name, table)
            return database.sql(sql).fetchall()


@contextmanager
def declaring(material: Material, extra: Mapping[str, Column]) -> Iterator[Material]:
    """The material as if these columns were declared too. Nothing outlasts the block."""
    if not extra:
        yield material
        return
    columns = {**material.context.columns, **extra}
    with scratch(material.temp) as folder:
        rows = prepare(material.table, material.context.about.unit, columns, folder / "rows.parquet").path
        yield replace(material, rows=rows, context=replace(material.context, columns=columns))

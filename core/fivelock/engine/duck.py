"""The engine, on DuckDB."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Self, TypeVar

import duckdb
import numpy as np
import pyarrow as pa

from fivelock.engine.bounding import distinct_units, statement
from fivelock.engine.sql import ROWS, Scan
from fivelock.privacy.scope import Group
from fivelock.privacy.totals import Request, Totals, Units
from fivelock.spec.columns import Column
from fivelock.spec.errors import BadInput
from fivelock.tables.connection import connect, parquet

_REMEMBERED = 128
_Result = TypeVar("_Result")


class DuckSource:
    """Totals over the file that `tables.prepare` wrote with these same `columns`. It spills only under `temp`."""

    def __init__(self, path: Path, columns: Mapping[str, Column], temp: Path) -> None:
        self._path = path
        self._columns = dict(columns)
        self._database = connect(temp)
        self._totals: OrderedDict[Request, Totals] = OrderedDict()
        self._candidates: OrderedDict[Request, Mapping[Group, int]] = OrderedDict()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._totals.clear()
        self._candidates.clear()
        self._database.close()

    def totals(self, request: Request) -> Totals:
        scan = Scan(self._columns)
        return _recall(self._totals, request, lambda: _sparse(self._fetch(statement(scan, request), scan)))

    def candidates(self, request: Units) -> Mapping[Group, int]:
        scan = Scan(self._columns)
        return _recall(self._candidates, request, lambda: _counts(self._fetch(distinct_units(scan, request), scan)))

    def _fetch(self, sql: str, scan: Scan) -> pa.Table:
        try:
            # A cursor's tables and views vanish with it.
            with self._database.cursor() as cursor:
                cursor.execute(f"CREATE TEMP VIEW {ROWS} AS SELECT * FROM {parquet(self._path)}")
                for name, table in scan.tables.items():
                    cursor.register(name, table)
                return cursor.sql(sql).to_arrow_table()
        except (duckdb.Error, pa.ArrowException, OSError, UnicodeError) as error:
            kind = type(error).__name__
        # DuckDB's messages quote cells. Raised out here, the new error holds no link to the old one.
        raise BadInput(
            f"The stored table could not be read ({kind}). Check that there is free disk space and memory; "
            "if there is, register the data again."
        )


def _recall(known: OrderedDict[Request, _Result], request: Request, make: Callable[[], _Result]) -> _Result:
    """Simulations ask the same thing many times."""
    result = known.pop(request, None)
    known[request] = result = make() if result is None else result
    if len(known) > _REMEMBERED:
        known.popitem(last=False)
    return result


def _sparse(table: pa.Table) -> Totals:
    """The totals that are not zero, ordered by row and cell."""
    row, cell, *parts = (np.asarray(column.to_numpy(), dtype=np.int64) for column in table.columns)
    order = np.lexsort((cell, row))
    values = np.column_stack(parts)[order]
    line, part = np.nonzero(values)
    arrays = row[order][line], cell[order][line] + part, values[line, part]
    for array in arrays:
        array.setflags(write=False)
    return Totals(*arrays)


def _counts(table: pa.Table) -> Mapping[Group, int]:
    *parts, units = (column.to_pylist() for column in table.columns)
    return MappingProxyType(dict(sorted(zip(zip(*parts, strict=True), units, strict=True))))

"""Sources whose values have types of their own: Parquet files and DataFrames."""

import json
import math
from collections.abc import Sequence
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fivelock.spec.errors import BadInput
from fivelock.spec.reading import ReadSettings
from fivelock.tables import limits
from fivelock.tables.arrays import amend, only
from fivelock.tables.cells import CellWriter
from fivelock.tables.words import counted

_BATCH_CELLS = 2_000_000


def as_text(value: object) -> str:
    """One spelling for each value, whichever source it came from. A whole float is spelt as an integer."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        # Beyond 2**53 a float has lost digits, and the exponent keeps that in sight.
        whole = value.is_integer() and math.fabs(value) < 2**53
        return "" if math.isnan(value) else str(int(value)) if whole else str(value)
    if isinstance(value, Decimal) and value.is_finite():
        return str(int(value)) if value == value.to_integral_value() else f"{value:f}".rstrip("0")
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.replace(tzinfo=None).isoformat(" ")
    if isinstance(value, bytes | bytearray | memoryview):
        try:
            return bytes(value).decode()
        except UnicodeDecodeError:
            return value.hex()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def is_fraction(value: object) -> bool:
    return isinstance(value, float | np.floating | Decimal) and math.isfinite(value) and value != int(value)


def text_array(texts: Sequence[str]) -> pa.Array:
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:
        # Half a surrogate pair has no UTF-8; its escape keeps two such ids apart.
        return pa.array([text.encode(errors="backslashreplace").decode() for text in texts], pa.string())


def python_texts(values: Sequence[object], index: int, out: CellWriter | None) -> pa.Array:
    if out and any(map(is_fraction, values)):
        out.mark_typed(index)
    return text_array([as_text(value) for value in values])


def arrow_texts(values: pa.Array, index: int = 0, out: CellWriter | None = None) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_floating(kind):
        if out:
            out.mark_typed(index)
        wide = values.cast(pa.float64())
        whole = pc.and_(pc.equal(wide, pc.floor(wide)), pc.less(pc.abs(wide), 2.0**53)).fill_null(False)
        texts = only(values.cast(pa.string()), pc.invert(pc.is_nan(wide)))
        return amend(texts, whole, wide, lambda some: some.cast(pa.int64()).cast(pa.string()))
    if pa.types.is_timestamp(kind):
        texts = (pc.local_timestamp(values) if kind.tz else values).cast(pa.string())
        return pc.replace_substring_regex(texts, r"(?: 00:00:00)?\.0+$| 00:00:00$", "")
    direct = (pa.types.is_integer, pa.types.is_boolean, pa.types.is_date, pa.types.is_time, pa.types.is_null)
    if kind in (pa.string(), pa.large_string(), pa.string_view()) or any(test(kind) for test in direct):
        return values.cast(pa.string())
    return python_texts(values.to_pylist(), index, out)


def headings(own: Sequence[str], settings: ReadSettings) -> Sequence[str]:
    if settings.names and len(settings.names) != len(own):
        raise BadInput(f"has {counted(len(own), 'column')}, but names lists {len(settings.names)}. Give one for each.")
    return settings.names or own


def batch_rows(columns: int) -> int:
    return max(1000, min(2**17, _BATCH_CELLS // max(columns, 1)))


def read_parquet(path: Path, settings: ReadSettings, out: CellWriter) -> None:
    try:
        with pq.ParquetFile(path) as file:
            if (total := file.metadata.num_rows) > limits.ROWS:
                raise BadInput(f"has more than {limits.ROWS:,} rows. Split it by people into several datasets.")
            names = file.schema_arrow.names
            kept = [index for index, name in enumerate(names) if not name.startswith("__index_level_")]
            if len(kept) < len(names):
                out.notes.append("Left out the unnamed index that pandas saved with the table.")
            out.start(headings([names[index] for index in kept], settings))
            for batch in file.iter_batches(batch_rows(len(names))):
                out.add([arrow_texts(batch.column(index), place, out) for place, index in enumerate(kept)])
                out.progress(out.rows / max(total, 1))
    except BadInput:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise BadInput("is a Parquet file that is cut short, damaged or encrypted. Export it again.") from None


def read_frame(frame: object, settings: ReadSettings, out: CellWriter) -> None:
    import pandas as pd

    assert isinstance(frame, pd.DataFrame)
    # A named index is usually the id; an unnamed one only counts the rows.
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(level=levels)
    names = [" ".join(map(as_text, name)) if isinstance(name, tuple) else as_text(name) for name in frame.columns]
    out.start(headings(names, settings))
    step = batch_rows(len(names))
    for start in range(0, len(frame), step):
        columns = []
        for index, (_, series) in enumerate(frame.iloc[start : start + step].items()):
            if series.dtype.kind in "biufM" and not isinstance(series.dtype, pd.SparseDtype):
                values = pa.array(series)
                whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
                columns.append(arrow_texts(whole, index, out))
            else:
                columns.append(python_texts(series.astype(object).where(series.notna(), None).tolist(), index, out))
        out.add(columns)
        out.progress((start + step) / len(frame))

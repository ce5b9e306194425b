"""JSON Lines, and a JSON array of objects."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fivelock.spec.errors import BadInput
from fivelock.spec.reading import ReadSettings
from fivelock.tables import limits
from fivelock.tables.cells import CellWriter
from fivelock.tables.sources.delimited import Lines
from fivelock.tables.sources.typed import batch_rows, headings, python_texts
from fivelock.tables.words import size


def _flat(record: dict[str, object], prefix: str = "") -> dict[str, object]:
    """A nested field gets a dotted name, such as address.city."""
    flat: dict[str, object] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat.update(_flat(value, f"{prefix}{name}."))
        else:
            flat[prefix + name] = value
    return flat


def _lines(path: Path, settings: ReadSettings) -> Iterator[dict[str, object]]:
    with path.open(encoding=settings.encoding) as file:
        for number, line in enumerate(Lines(file), 1):
            if not line.strip() or number <= (settings.skip_rows or 0):
                continue
            try:
                record = json.loads(line.removeprefix("\ufeff"))
                flat = _flat(record) if isinstance(record, dict) else None
            except (ValueError, RecursionError):
                flat = None
            if flat is None:
                raise BadInput(
                    f"line {number} is not a whole JSON object. Write one object on each line, set skip_rows for "
                    "any lines above the first, and check that the file is not cut short."
                )
            yield flat


def _array(path: Path, encoding: str | None) -> list[dict[str, object]]:
    if path.stat().st_size > limits.JSON_ARRAY_BYTES:
        raise BadInput(f"is a JSON array of more than {size(limits.JSON_ARRAY_BYTES)}. Write one object on each line.")
    text = path.read_text(encoding).removeprefix("\ufeff")
    try:
        records = json.loads(text)
        if all(isinstance(record, dict) for record in records):
            return [_flat(record) for record in records]
    except (ValueError, RecursionError) as error:
        place = f" on line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise BadInput(f"is not valid JSON{place}. Correct it, and check that the file is not cut short.") from None
    raise BadInput("is a JSON array that holds more than objects. Write one object for each row.")


def read_records(path: Path, settings: ReadSettings, out: CellWriter, *, is_array: bool) -> None:
    array = _array(path, settings.encoding) if is_array else None

    def records() -> Iterator[dict[str, object]]:
        return _lines(path, settings) if array is None else iter(array)

    # A field may first appear in the last record, so the names take a pass of their own.
    fields: dict[str, object] = {}
    total = 0
    for record in records():
        fields.update(record)
        total += 1
        if len(fields) > limits.COLUMNS:
            break
    out.start(headings([name.encode(errors="replace").decode() for name in fields], settings))
    remaining = records()
    while batch := list(islice(remaining, batch_rows(len(fields)) // 4)):
        out.add([python_texts([row.get(name) for row in batch], index, out) for index, name in enumerate(fields)])
        out.progress(out.rows / total)

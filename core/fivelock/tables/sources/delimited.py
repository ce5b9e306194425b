"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from fivelock.spec.errors import BadInput
from fivelock.spec.reading import ReadSettings
from fivelock.tables import limits
from fivelock.tables.cells import PADDING, CellWriter
from fivelock.tables.sources.grid import read_grid
from fivelock.tables.sources.layout import Row, kind

# A tie goes to the earlier: a comma is the likeliest to be part of a value.
_DELIMITERS = "\t;|,"
_SAMPLE_LINES = 300
_SAMPLE_CHARACTERS = 2**21


class Lines:
    """The lines of a text file, none so long that it could fill the memory."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.last = ""

    def __iter__(self) -> Iterator[str]:
        read, most = self._file.readline, limits.LINE_CHARACTERS
        line = read(most).removeprefix("\ufeff")
        while line:
            if len(line) >= most - 1:
                raise BadInput(f"has a line of more than {most:,} characters. Check that it is a table.")
            self.last = line
            yield line
            line = read(most)


def _sample(lines: Iterable[str]) -> list[str]:
    sample, length = [], 0
    for line in lines:
        sample.append(line)
        length += len(line)
        if len(sample) == _SAMPLE_LINES or length > _SAMPLE_CHARACTERS:
            break
    return sample


def _agreement(sample: list[str], delimiter: str) -> float:
    """The share of the rows that this delimiter splits, where splitting alike counts double."""
    try:
        rows = [row for row in csv.reader(sample, delimiter=delimiter, skipinitialspace=True) if "".join(row).strip()]
    except csv.Error:
        return 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    # A few titles do not split, but where most of a long sample does not, the rest holds the character as text.
    if not widths or (widths.total() <= len(rows) / 2 and len(rows) > 12 and len(rows[0]) == 1):
        return 0
    if widths.total() == 1 and len(rows[0]) == 1 and len(rows) > 2:
        return 0
    # A wrong delimiter leaves the quotes of the right one inside its cells.
    broken = sum(any(cell.count('"') % 2 for cell in row) for row in rows)
    return (max(widths.values()) + widths.total() - broken / 2) / (2 * len(rows))


def _detect_delimiter(sample: list[str]) -> str:
    filled = [line.strip() for line in sample if line.strip()]
    best = max(_DELIMITERS, key=lambda delimiter: _agreement(sample, delimiter))
    # Under a header of one word, "1,5" is one number and not two.
    one_number = best == "," and "," not in filled[0] and all(kind(line) != "text" for line in filled[1:])
    if _agreement(sample, best) > 0 and not one_number:
        return best
    unquoted = re.sub(r'"[^"]*"', "", "".join(sample))
    return next((delimiter for delimiter in ",;\t|" if delimiter not in unquoted), ",")


def _rows(lines: Iterator[str], source: Lines, delimiter: str, skipped: int) -> Iterator[Row]:
    # Spaces before an opening quote are padding; as a delimiter, a run of them counts once.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = skipped + 1
    while True:
        try:
            for cells in reader:
                yield start, cells
                start = skipped + reader.line_num + 1
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise BadInput(
                    f"line {start:,} has a cell of more than {limits.CELL_CHARACTERS:,} characters, or a quote that "
                    "is never closed. Correct that line."
                ) from None
            # Text after a closing quote harms nothing within one line. Across lines, it means swallowed rows.
            escape = "\\" if '\\"' in source.last else None
            (cells,) = csv.reader([source.last], delimiter=delimiter, skipinitialspace=True, escapechar=escape)
            if skipped + reader.line_num > start or "end of data" in str(error) or cells[-1].endswith(("\n", "\r")):
                raise BadInput(
                    f"line {start:,} opens a quote that is not closed properly, or the file is cut short. "
                    "Correct that line, or export the file again."
                ) from None
            yield start, cells
            start += 1


def read_delimited(path: Path, settings: ReadSettings, out: CellWriter) -> ReadSettings:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    with path.open(encoding=settings.encoding, newline="") as file:
        head = _sample(islice(Lines(file), settings.skip_rows or 0, None))
        file.seek(0)
        announced = re.fullmatch(r'"?sep=([^"\r\n])"?[,;\t]*\s*', next(iter(Lines(file)), ""), re.IGNORECASE)
    if not "".join(head).strip(PADDING + _DELIMITERS):
        raise BadInput("has nothing below skip_rows. Lower it." if settings.skip_rows else "is empty. Export it again.")
    delimiter = settings.delimiter or (announced[1] if announced else _detect_delimiter(head))
    skipped = max(settings.skip_rows or 0, 1 if announced else 0)
    total = path.stat().st_size
    with path.open("rb") as raw, io.TextIOWrapper(raw, settings.encoding, newline="") as file:
        lines = Lines(file)
        return read_grid(
            _rows(islice(lines, skipped, None), lines, delimiter, skipped),
            settings.replace(delimiter=delimiter),
            out,
            done=lambda: raw.tell() / total,
            ends_cleanly=lambda: lines.last.endswith(("\n", "\r")),
        )

"""From the rows of a text file or a sheet to the table's columns."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from fivelock.spec.errors import BadInput
from fivelock.spec.reading import ReadSettings
from fivelock.tables import limits
from fivelock.tables.arrays import flags, matches
from fivelock.tables.cells import CellWriter
from fivelock.tables.sources.layout import (
    TOTAL,
    Row,
    Shape,
    filled,
    first_row,
    is_footnote,
    is_header,
    is_total,
    shape_of,
)
from fivelock.tables.sources.typed import text_array
from fivelock.tables.words import counted, quoted

_SAMPLE_ROWS = 200
_MOST_FOOTER_ROWS = 30
_BATCH_CELLS = 400_000


class _Lines:
    """A count of lines, with the first few of their numbers."""

    def __init__(self) -> None:
        self.count = 0
        self._first: list[int] = []

    def add(self, line: int) -> None:
        self.count += 1
        if len(self._first) < 5:
            self._first.append(line)

    def __str__(self) -> str:
        more = f" and {self.count - len(self._first):,} more" if self.count > len(self._first) else ""
        return f"line{'s' * (self.count > 1)} {', '.join(map(str, self._first))}{more}"


class _Body:
    """Collects rows of data into columns, so that no value ever lands in another's column."""

    def __init__(self, shape: Shape, width: int, header: list[str] | None, settings: ReadSettings, out: CellWriter):
        self._shape, self._width, self._header, self._settings, self._out = shape, width, header, settings, out
        self._cells: list[str] = []
        self._lines: list[int] = []
        self.short, self._long, self._bad, self._repeats, self._totals = (_Lines() for _ in range(5))

    def extend(self, rows: Iterator[Row], done: Callable[[], float]) -> None:
        cells, lines, width, header = self._cells, self._lines, self._width, self._header
        # The first batch is small, and tells how many rows of this file fit a batch of bounded size.
        step = 100
        for line, row in rows:
            if row == header:
                self._repeats.add(line)
            elif len(row) == width or self._mend(line, row):
                cells += row
                lines.append(line)
                if len(lines) >= step:
                    step = max(100, min(_BATCH_CELLS // width, step * 2**24 // self._flush()))
                    self._out.progress(done())
        self._flush()

    def _mend(self, line: int, row: list[str]) -> bool:
        """Bring a row to the table's width if nothing suggests that its values have moved."""
        if not filled(row):
            self._out.blank_rows += 1
            return False
        if self._header and filled(row) == filled(self._header):
            self._repeats.add(line)
            return False
        surplus = len(row) - self._width
        subtotal = surplus < 0 and self._settings.footer_rows is None and is_total(row, self._shape, at_end=False)
        usual = len(row) == self._shape.width and surplus < 0
        if subtotal or usual or not (filled(row[self._width :]) or self._shape.misfits(row)):
            if not (subtotal or usual):
                (self._long if surplus > 0 else self.short).add(line)
            row[:] = row[: self._width] + [""] * -surplus
            return True
        if not self._settings.skip_bad_rows:
            fields = "one field" if abs(surplus) == 1 else f"{abs(surplus):,} fields"
            raise BadInput(
                f"line {line} has {fields} too {'many' if surplus > 0 else 'few'} ({len(row):,} for "
                f"{counted(self._width, 'column')}), so its values would land in the wrong columns. Correct it (a "
                "value that holds the delimiter needs quotes), check delimiter and skip_rows, or set "
                "skip_bad_rows = true to leave such lines out."
            )
        self._bad.add(line)
        return False

    def _flush(self) -> int:
        if not self._lines:
            return 1
        cells, width = text_array(self._cells), self._width
        starts = np.arange(0, len(cells), width)
        keep = np.ones(len(starts), np.bool_)
        leading = pc.utf8_trim(cells.take(starts), " \ufeff")
        # Where files were joined, the later headers may start with a byte order mark.
        if self._header:
            for index in np.flatnonzero(flags(pc.equal(leading, self._header[0].strip()))):
                if filled(self._cells[index * width : (index + 1) * width]) == filled(self._header):
                    keep[index] = False
                    self._repeats.add(self._lines[index])
        if self._settings.footer_rows is None:
            for index in np.flatnonzero(flags(matches(leading, TOTAL)) & keep):
                if is_total(self._cells[index * width : (index + 1) * width], self._shape, at_end=False):
                    keep[index] = False
                    self._totals.add(self._lines[index])
        self._out.add([cells.take(starts[keep] + column) for column in range(width)])
        self._cells.clear()
        self._lines.clear()
        return max(int(cells.nbytes), 1)

    def notes(self) -> list[str]:
        remarks = (
            (self.short, "Fields are missing on {}. They are taken to be the last ones, and blank."),
            (self._long, "Left out surplus blank fields at the end of {}."),
            (self._bad, "Left out {}, with too many or too few fields."),
            (self._repeats, "Left out the repeated header on {}."),
            (self._totals, "Left out the totals on {}. To keep them, set footer_rows = 0."),
        )
        return [text.format(lines) for lines, text in remarks if lines.count]


def _sample(rows: Iterator[Row], seen: list[Row]) -> list[Row]:
    """The first rows that are not blank. `seen` gets them too, with one row for each run of blank ones."""
    sample, length = [], 0
    for line, cells in rows:
        if len(cells) > limits.COLUMNS:
            raise BadInput(f"has more than {limits.COLUMNS:,} columns. Keep only those that will be queried.")
        if not filled(cells) and seen and seen[-1][1]:
            seen.append((line, []))
        elif filled(cells):
            seen.append((line, cells))
            sample.append((line, cells))
            length += sum(map(len, cells)) + len(cells)
            if len(sample) == _SAMPLE_ROWS or (length > 2**20 and len(sample) > 20):
                break
    return sample


def _footer_start(tail: Sequence[Row], shape: Shape, footer_rows: int | None) -> int:
    """The position in the last rows at which the data ends."""
    used = [index for index, (_, cells) in enumerate(tail) if filled(cells)]
    if footer_rows is not None:
        kept = used[: max(len(used) - footer_rows, 0)]
        return kept[-1] + 1 if kept else 0
    data = [index for index in used if shape.is_wide(tail[index][1]) and not shape.misfits(tail[index][1])]
    for index in reversed(used):
        cells = tail[index][1]
        last_data = max((earlier for earlier in data if earlier < index), default=-1)
        set_off = any(between not in used for between in range(last_data + 1, index))
        if not (is_total(cells, shape, at_end=True) or is_footnote(cells, shape, set_off=set_off)):
            return index + 1
    return 0


def _all_but_last(rows: Iterator[Row], tail: deque[Row], count: int, out: CellWriter) -> Iterator[Row]:
    """Hold the last rows back in `tail`. A run of blank rows is held as one, so it cannot push a total out."""
    blank_before = False
    for row in rows:
        cells = row[1]
        blank = not (cells and cells[0].strip()) and not "".join(cells).strip()
        if blank and blank_before:
            out.blank_rows += 1
            continue
        blank_before = blank
        tail.append(row)
        if len(tail) > count:
            yield tail.popleft()


def _headings(first: list[str], shape: Shape, has_header: bool, settings: ReadSettings, out: CellWriter) -> list[str]:
    width = max(len(first), shape.width)
    if settings.names:
        used = [index for index in range(width) if filled(first[index : index + 1]) or _has_data(shape, index)]
        if len(settings.names) == width:
            return list(settings.names)
        if len(settings.names) != len(used):
            raise BadInput(f"has {counted(width, 'column')}, but names lists {len(settings.names)}. Give one for each.")
        named = dict(zip(used, settings.names, strict=True))
        return [named.get(index, "") for index in range(width)]
    if not has_header:
        out.notes.append(
            "The first row is read as data, not as a header, so the columns are numbered. "
            "Set names to name them, or header = true if that row is the header."
        )
        return [""] * width
    # Under a shorter header, the data may be shifted either way: R, for one, writes row names without a heading.
    return first + [""] * (width - len(first) if not any(_has_data(shape, i) for i in range(len(first), width)) else 0)


def _has_data(shape: Shape, index: int) -> bool:
    return index < shape.width and shape.kinds[index] != "blank"


def read_grid(
    rows: Iterator[Row],
    settings: ReadSettings,
    out: CellWriter,
    *,
    done: Callable[[], float],
    ends_cleanly: Callable[[], bool] = lambda: True,
) -> ReadSettings:
    """`rows` start below `skip_rows`. `done` gives the share read so far."""
    seen: list[Row] = []
    sample = _sample(rows, seen)
    if not sample:
        raise BadInput("has nothing below skip_rows. Lower it." if settings.skip_rows else "is empty. Export it again.")
    start = 0 if settings.skip_rows is not None else first_row(sample, shape_of(sample))
    (line, first), shape = sample[start], shape_of(sample[start:])
    if start:
        titles = quoted([filled(cells)[0] for _, cells in sample[:start]], 3)
        out.notes.append(
            f"Left out {counted(start, 'title line')} above the table, which starts on line {line}: {titles}. "
            "If it starts elsewhere, set skip_rows."
        )

    has_header = settings.header
    if has_header is None and settings.names:
        has_header = filled(first) == list(settings.names) or (shape.misfits(first) > 1 and not shape.fits(first))
        if has_header:
            out.notes.append(f"Line {line} is a header, and names replaces it. If it is data, set header = false.")
    elif has_header is None:
        has_header = is_header(first, sample[start + 1 :], shape)
    headings = _headings(first, shape, has_header, settings, out)
    out.start(headings)

    body = _Body(shape, len(headings), list(first) if has_header else None, settings, out)
    below = chain((row for row in seen if row[0] >= line + has_header), rows)
    held: deque[Row] = deque()
    body.extend(_all_but_last(below, held, 2 * (settings.footer_rows or _MOST_FOOTER_ROWS) + 2, out), done)
    tail = list(held)
    end = _footer_start(tail, shape, settings.footer_rows)
    last = tail[end - 1] if end else None
    cut = last and end == len(tail) and len(last[1]) < min(shape.width, len(headings)) and not ends_cleanly()
    body.extend(iter(tail[: end - bool(cut)]), done)
    if last and cut:
        if not (body.short.count or settings.skip_bad_rows):
            raise BadInput(
                f"ends in the middle of line {last[0]}, so it seems to be cut short. Copy or export it again, or "
                "set footer_rows = 1 to leave that line out."
            )
        body.extend(iter([last]), done)
    out.notes += body.notes()
    for number, cells in tail[end:]:
        if texts := filled(cells):
            what = "totals row" if is_total(cells, shape, at_end=True) else "footnote"
            hint = " To keep it, set footer_rows = 0." if settings.footer_rows is None else ""
            out.notes.append(f"Left out the {what} on line {number}: {quoted(texts[:1])}.{hint}")
    if len(headings) == 1 and re.search(r"[,;|\t]|  ", first[0].strip()):
        out.notes.append("The file is read as a single column. If it has more, set delimiter.")
    return settings.replace(skip_rows=line - 1, header=has_header)

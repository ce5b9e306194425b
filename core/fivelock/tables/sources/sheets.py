"""Workbooks: xlsx, xlsb, xls and ods."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING

from fivelock.spec.errors import BadInput, nearest
from fivelock.spec.reading import ReadSettings
from fivelock.tables import limits
from fivelock.tables.cells import CellWriter
from fivelock.tables.sources.grid import read_grid
from fivelock.tables.sources.layout import Row
from fivelock.tables.sources.typed import as_text
from fivelock.tables.words import quoted

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*><(?!/)')


def _named(names: list[str], wanted: str) -> str:
    alike = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if wanted in names or alike:
        return wanted if wanted in names else alike[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise BadInput(f'has no sheet "{wanted}". {nearest(wanted, names)}')


def _choose(workbook: CalamineWorkbook, wanted: str | None, notes: list[str]) -> CalamineSheet:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is not None:
        return workbook.get_sheet_by_name(_named(names, wanted))
    if not sheets:
        raise BadInput("has no sheet of cells. Choose a workbook with a table in it.")
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    # A cover page or a summary is smaller than the rows that it is about.
    chosen = max(map(workbook.get_sheet_by_name, visible), key=_size)
    if others := [name for name in names if name != chosen.name]:
        notes.append(f'Read the sheet "{chosen.name}", the largest, and not {quoted(others)}. To change it, set sheet.')
    return chosen


def _size(sheet: CalamineSheet) -> int:
    rows = (sum(cell != "" for cell in row) for row in sheet.iter_rows()) if sheet.start else ()
    # A lone cell in a row is prose, and counts for less.
    return sum(4 * cells if cells > 1 else cells for cells in rows)


def _merged_down(sheet: CalamineSheet) -> dict[int, list[int]]:
    """For each line, the columns in which its cell is merged with the one above. A reader sees the value in both."""
    left = sheet.start[1] if sheet.start else 0
    merged: dict[int, list[int]] = defaultdict(list)
    for (top, column), (bottom, right) in sheet.merged_cell_ranges or ():
        if column == right and 0 <= column - left < sheet.width:
            for row in range(top + 1, min(bottom, sheet.total_height) + 1):
                merged[row + 1].append(column - left)
    return merged


class _Rows:
    def __init__(self, sheet: CalamineSheet, skipped: int, out: CellWriter) -> None:
        self._sheet, self._skipped, self._out = sheet, skipped, out
        self._line = 0

    def __iter__(self) -> Iterator[Row]:
        if merged := _merged_down(self._sheet):
            self._out.notes.append("Cells that are merged over several rows give their value to each of those rows.")
        above: list[str] = []
        for line, values in enumerate(self._sheet.iter_rows() if self._sheet.start else (), 1):
            cells = [as_text(_as_shown(value)) for value in values]
            for index in merged.get(line, ()) if above else ():
                cells[index] = above[index]
            self._line, above = line, cells.copy()
            if line > self._skipped:
                for index, value in enumerate(values):
                    if isinstance(value, float) and not value.is_integer():
                        self._out.mark_typed(index)
                yield line, cells

    def done(self) -> float:
        return self._line / (self._sheet.total_height + 1)


def _as_shown(value: object) -> object:
    # A spreadsheet shows and exports 15 digits; the rest is the residue of its arithmetic.
    return float(f"{value:.15g}") if isinstance(value, float) and not value.is_integer() else value


def _spanned(places: Iterable[tuple[bytes, bytes]]) -> int:
    """The cells from A1 to the last column and row among references such as (b"AB", b"12")."""
    width = height = 0
    for letters, row in places:
        width = max(width, reduce(lambda total, letter: 26 * total + letter - 64, letters, 0))
        height = max(height, int(row))
    return width * height


def _check_span(archive: zipfile.ZipFile) -> None:
    """The library sets aside memory for every cell of the rectangle, and ends the process if there is too little."""
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            with archive.open(name) as part:
                stated = re.findall(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', part.read(4096))
                if stated and _spanned(stated) <= limits.SHEET_CELLS:
                    continue
                # The stated size counts cells that are only formatted, so those with a value are looked up.
                part.seek(0)
                chunks = iter(partial(part.read, 2**24), b"")
                filled = (cell for chunk in chunks for cell in _FILLED_CELL.findall(chunk))
                if _spanned(filled) > limits.SHEET_CELLS:
                    raise BadInput(
                        f"has a sheet that spans more than {limits.SHEET_CELLS:,} cells. Delete any stray cell far "
                        "from the table, or save the sheet as CSV."
                    )


def sheet_names(path: Path) -> tuple[str, ...]:
    """For a file that has been read already, and so is known to be safe to open."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            return tuple(sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
    except (CalamineError, OSError):
        return ()


def read_workbook(path: Path, settings: ReadSettings, out: CellWriter) -> ReadSettings:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    try:
        with path.open("rb") as file:
            if file.read(2) == b"PK":
                with zipfile.ZipFile(file) as archive:
                    _check_span(archive)
            file.seek(0)
            # Given a path, the library would believe its extension.
            with CalamineWorkbook.from_filelike(file) as workbook:
                sheet = _choose(workbook, settings.sheet, out.notes)
    except BaseException as error:
        # On some damage the library panics, with an exception that cannot be imported.
        damage = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeDecodeError)
        if not isinstance(error, damage) and type(error).__name__ != "PanicException":
            raise
        if isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in path.read_bytes():
            raise BadInput("is protected by a password. Save a copy without one.") from None
        raise BadInput("is not a workbook, or is cut short or damaged. Save it again as xlsx or CSV.") from None
    rows = _Rows(sheet, settings.skip_rows or 0, out)
    return read_grid(iter(rows), settings.replace(sheet=sheet.name), out, done=rows.done)

"""The most that Fivelock reads. `docs/files.md` lists the same figures."""

FILE_BYTES = 100 * 2**30
UNPACKED_BYTES = 100 * 2**30
UNPACK_RATIO = 250
"""Past `UNPACK_FREELY` bytes, an archive may grow this many times. Real tables stay far below; a zip bomb does not."""
UNPACK_FREELY = 2**28
WORKBOOK_BYTES = 2**31
"""Of a workbook once unpacked, since a sheet is held in memory whole."""
SHEET_CELLS = 100_000_000
"""Of the rectangle around a sheet's values, blank cells included, for the same reason."""
JSON_ARRAY_BYTES = 2**28
"""An array is held in memory whole; JSON Lines is not."""
ROWS = 2**31 - 1
"""The engine sizes its integer totals for this many rows."""
COLUMNS = 16_384
"""As many as a spreadsheet has."""
CELL_CHARACTERS = 1_000_000
LINE_CHARACTERS = 16_000_000

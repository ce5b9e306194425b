import csv
import io
import zipfile

import pandas as pd
from python_calamine import CalamineWorkbook

from fivelock.tables import to_csv, to_xlsx

LABELS = ["=1+1", "+cmd", "-x", "@SUM(A1)", "\t=2", "{=3}", "-5", "a;=4", "https://example.org", "Zürich"]
FRAME = pd.DataFrame({"=A1": LABELS, "value": [-1.5, None, *range(8)], "reliable": [True] * 10})


def test_csv_defuses_formulas_and_keeps_numbers():
    content = to_csv(FRAME)
    header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    assert content.startswith(b"\xef\xbb\xbf")
    assert header == ["'=A1", "value", "reliable"]
    assert [row[0] for row in rows] == [f"'{label}" for label in LABELS[:5]] + LABELS[5:]
    assert b'"\'=1+1",-1.5,True' in content
    assert b'"a;=4"' in content
    assert rows[1][1] == ""


def test_xlsx_stores_labels_as_text_and_numbers_as_numbers():
    content = to_xlsx(FRAME)
    header, *rows = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_index(0).to_python()
    assert (header[0], [row[0] for row in rows]) == ("=A1", LABELS)
    assert [row[1:] for row in rows[:2]] == [[-1.5, True], ["", True]]
    sheet = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet

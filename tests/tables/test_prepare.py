from datetime import date

import pandas as pd
import pyarrow.parquet as pq
import pytest

from fivelock.spec.columns import Column
from fivelock.spec.errors import BadInput
from fivelock.tables import prepare
from tests.tables.seen import CLEAN, DATE, NUMBER, prepared

PRIVATE = Column(keys="private")


def test_the_file_has_the_engines_columns_sorted_by_unit(read, tmp_path):
    (out := tmp_path / "it's [new]" / "unit=9" / "rows.parquet").parent.mkdir(parents=True)
    prepare(read(CLEAN), "person", {"fee": NUMBER, "town": Column(keys=["oslo", "KÖLN"]), "seen": DATE}, out)
    with pq.ParquetFile(out) as file:
        written = file.read()
    assert {field.name: str(field.type) for field in written.schema} == {
        **{"unit": "int64", "unit_text": "string", "n0": "double"},
        **{"t1": "string", "n1": "double", "k1": "int32", "d2": "date32[day]"},
    }
    assert written["unit"].to_pylist() == [0, 1, 1, 2]
    assert {tuple(row.values())[1:] for row in written.to_pylist()} == {
        ("04", 1250.75, "århus", None, None, date(2025, 3, 14)),
        ("19", -8.5, "köln", None, 1, date(2025, 1, 27)),
        ("19", 30, "oslo", None, 0, date(2025, 7, 7)),
        ("4", None, "köln", None, 1, date(2025, 11, 2)),
    }
    assert list(out.parent.iterdir()) == [out]


def test_with_no_unit_each_row_is_one(read):
    assert prepared(read(CLEAN), None, {}) == {"unit": [0, 1, 2, 3], "unit_text": [None] * 4}


def test_ids_are_trimmed_text_and_rows_without_one_are_left_out(read, tmp_path):
    table = read("id,x\n a ,1\na,2\nA,3\n,4\nNULL,5\n7,6\n7.0,7\n007,8\n")
    result = prepare(table, "id", {"x": NUMBER}, tmp_path / "rows.parquet")
    assert pq.read_table(result.path)["unit_text"].to_pylist() == ["007", "7", "7.0", "A", "a", "a"]
    assert result.notes.reveal() == ('Left out 2 rows with no id in "id".',)


def test_a_table_with_no_id_at_all_gives_an_empty_file(read):
    assert prepared(read("x,id\n1,\n2,\n"), "id", {"x": NUMBER}) == {"unit": [], "unit_text": [], "n0": []}


def cells(read, texts: list[str], column: Column, **settings) -> dict[str, list[object]]:
    return prepared(read(pd.DataFrame({"row": range(len(texts)), "x": texts}), **settings), None, {"x": column})


def test_a_number_column_keeps_infinities_and_drops_the_rest(read):
    found = cells(read, ["2", "", "NaN", "inf", "-inf", "unknown", "Yes", "false"], NUMBER)
    assert found["n0"] == [2, None, None, float("inf"), float("-inf"), None, 1, 0]


@pytest.mark.parametrize(
    ("texts", "keys", "positions"),
    [
        (["STRASSE", " straße ", "Ｎ", "e\u0301", "other", ""], ["Straße", "n", "é"], [0, 0, 1, 2, None, None]),
        (["1", "1.0", "01", "1e0", "2.50", "-0", "3"], [0, 1, 2.5], [1, 1, 1, 1, 2, 0, None]),
        (["007", "7", "7.0"], ["7", "007"], [1, 0, None]),
        (["Yes", "n", "TRUE", "0", "F", "maybe"], [False, True], [1, 0, 1, 0, 0, None]),
        (["M", "F", "F"], [0, 1], [None, None, None]),
        (["None", "Gold", "NA", "null"], ["gold", "none", "NA"], [1, 0, 2, None]),
        (["9007199254740993", "9007199254740992"], [9007199254740993], [0, None]),
        (["31.01.2026", "2026-01-31", "01.02.2026"], [date(2026, 1, 31)], [0, 0, None]),
    ],
)
def test_keys_match_their_spellings(read, texts, keys, positions):
    assert cells(read, texts, Column(keys=keys))["k0"] == positions


def test_a_key_wins_over_a_detected_missing_spelling_but_not_a_given_one(read):
    assert cells(read, ["None", "Gold"], PRIVATE)["t0"] == [None, "gold"]
    assert cells(read, ["None", "Gold"], Column(keys=["None"]))["t0"] == ["none", "gold"]
    assert cells(read, ["None", "Gold"], Column(keys=["None"]), missing=["None"])["k0"] == [None, None]


def test_the_type_comes_from_the_declaration_alone(read, tmp_path):
    table = read(CLEAN)
    result = prepare(table, None, {"town": NUMBER, "fee": DATE, "seen": PRIVATE}, tmp_path / "rows.parquet")
    written = pq.read_table(result.path).to_pydict()
    assert (written["n0"], written["d1"], written["t2"][0]) == ([None] * 4, [None] * 4, "2025-03-14")
    assert 'Column "town": 4 cells became missing' in result.notes.reveal()[0]


@pytest.mark.parametrize(("unit", "name", "hint"), [("persn", "fee", "person"), ("person", "Fees", "fee")])
def test_an_unknown_column_suggests_the_nearest(read, unit, name, hint):
    with pytest.raises(BadInput, match=f'Did you mean "{hint}"'):
        prepared(read(CLEAN), unit, {name: NUMBER})


def test_any_name_can_be_a_column(read):
    names = ["pay.net", "Mother's job", "kg [avg]", 'a"b', "性别", "select", "unit", "Unit", "c0"]
    table = read(pd.DataFrame([range(9)], columns=names))
    assert list(prepared(table, "select", dict.fromkeys(names, NUMBER)).values())[2:] == [[n] for n in range(9)]

"""The example files and real tables that lie beside the repository read as their own pages say."""

from pathlib import Path

import pytest

from fivelock.spec.errors import BadInput
from tests.tables.seen import DATE, notes, prepared

SHARED = Path(__file__).parents[3] / "shared"
INPUTS, DATA = SHARED / "inputs", SHARED / "data"
pytestmark = pytest.mark.skipif(not (INPUTS.is_dir() and DATA.is_dir()), reason="../shared is not beside the project")

TWINS = {
    "german_excel.csv": "",
    "sep_line_bom.csv": "",
    "unicode_text.txt": "",
    "us_accounting.csv": "",
    "padded.csv": "",
    "title_and_total.csv": "totals row",
    "cover_sheet.xlsx": 'sheet "Payments"',
}


@pytest.mark.parametrize("name", ["clean.csv", "chinese_gbk.csv"])
def test_the_figures_are_those_of_the_readme(read, name):
    profile = read(INPUTS / name).profile.reveal()
    person, city, day, amount = profile.columns
    assert (profile.rows, person.distinct, city.distinct) == (6, 5, 3)
    assert profile.unit_candidates == (person.name,)
    assert (day.min, day.max) == ("2026-01-31", "2026-04-01")
    assert (amount.missing, amount.min, amount.max, amount.sum) == (1, -40, 15300.25, 19540.75)


@pytest.mark.parametrize(("name", "note"), TWINS.items())
def test_a_twin_reads_as_the_clean_file(read, name, note):
    clean, twin = read(INPUTS / "clean.csv"), read(INPUTS / name)
    assert twin.profile.reveal().columns == clean.profile.reveal().columns
    assert twin.digest.reveal() == clean.digest.reveal()
    assert note in notes(twin)


def test_the_troubled_files_say_what_is_wrong(read):
    assert len(set(read(INPUTS / "repeated_headers.csv").columns)) == 4
    assert "rounded the ids" in notes(read(INPUTS / "rounded_ids.csv"))
    dates = read(INPUTS / "ambiguous_dates.csv")
    assert "date_order" in notes(dates)
    with pytest.raises(BadInput, match="date_order"):
        prepared(dates, "person", {"paid on": DATE})
    with pytest.raises(BadInput, match="line 6 has one field too many"):
        read(INPUTS / "extra_field.csv")


@pytest.mark.parametrize(
    ("name", "rows", "columns", "units"),
    [
        ("randhie.csv", 20_190, 45, {"zper": 5912}),
        ("Absenteeism_at_work.csv", 740, 21, {"ID": 36}),
        ("adult.data", 32_561, 15, {}),
        ("student_dropout.csv", 4424, 37, {}),
        ("pums_california_1000.csv", 1000, 6, {}),
    ],
)
def test_a_real_table_has_its_published_size_and_unit(read, name, rows, columns, units):
    profile = read(DATA / name).profile.reveal()
    assert (profile.rows, len(profile.columns)) == (rows, columns)
    assert {each.name: each.distinct for each in profile.columns if each.name in profile.unit_candidates} == units
    assert not any("not being a" in note for note in profile.notes)

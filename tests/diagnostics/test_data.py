"""The steward's side of lock 2."""

import pandas as pd
import pytest

from fivelock.diagnostics import data_findings, subgroup_columns
from tests.locks.facts import finding, warnings

ROWS = range(900)
VISITS = pd.DataFrame(
    {
        "row": list(ROWS),
        "person": [f"p{row // 3}" for row in ROWS],
        "ward": ["NSW"[row // 3 % 3] for row in ROWS],
        "cost": [str(row + 0.5) for row in ROWS],
    }
)


def test_a_sound_table_raises_no_alarm(demo):
    found = data_findings(demo).reveal()
    assert not warnings(found)
    assert finding(found, "data.unit_fits").evidence == {"units": 5912, "rows": 20190}


def test_traits_are_suggested_as_subgroups_and_the_unit_and_measurements_are_not(demo):
    assert subgroup_columns(demo).reveal() == ("sex", "age", "health", "site", "year")


@pytest.mark.parametrize(("unit", "code"), [("row", "data.decoy_unit"), (None, "data.people_repeat")])
def test_protecting_rows_where_people_repeat_proposes_the_person_id(material, unit, code):
    found = finding(data_findings(material(VISITS, {}, unit)).reveal(), code)
    assert (found.status, found.evidence["proposed"]) == ("amber", "person")


@pytest.mark.parametrize(
    ("name", "declaration", "is_id"),
    [
        ("pay", {"bounds": [0, 100]}, False),
        ("pay", {"bounds": "auto"}, True),
        ("person_id", {"bounds": [0, 100]}, True),
    ],
)
def test_a_number_that_was_given_bounds_is_no_id_unless_it_is_named_as_one(material, name, declaration, is_id):
    frame = pd.DataFrame({"id": ROWS, name: [row % 100 for row in ROWS], "town": ["NS"[row % 2] for row in ROWS]})
    assert ("data.decoy_unit" in warnings(data_findings(material(frame, {name: declaration}, "id")).reveal())) == is_id


def test_a_person_id_beside_a_repeating_household_id_is_no_decoy(material):
    frame = pd.DataFrame({"person_id": VISITS.row, "household_id": VISITS.person})
    assert not warnings(data_findings(material(frame, {}, "person_id")).reveal())


def test_rows_with_no_id_few_people_and_split_ids_are_reported(material):
    frame = pd.DataFrame({"person": ["ann", "Ann", None, None, "bo"], "cost": [1, 2, 3, 4, 5]})
    found = data_findings(material(frame, {}, size_hint=5000)).reveal()
    assert finding(found, "data.rows_without_id").evidence == {"rows": 2}
    assert finding(found, "data.few_units_in_rows").evidence == {"units": 3}
    assert warnings(found) >= {"data.unsound_ids", "data.size_hint_off"}


@pytest.mark.parametrize(
    ("pattern", "kind"),
    [
        ("u{}@example.org", "an email address"),
        ("(555) 010-{:04}", "a phone number"),
        ("900-12-{:04}", "a national id"),
        ("2026-01-01 10:{:02}", None),
        ("SKU-{:04}", None),
    ],
)
def test_direct_identifiers_are_found_by_content_whatever_the_column_is_called(material, pattern, kind):
    found = data_findings(material(VISITS.assign(x=[pattern.format(row % 60) for row in ROWS]), {})).reveal()
    assert [each.evidence["kind"] for each in found if each.code == "data.identifier_in_rows"] == [kind] * bool(kind)


def test_rows_that_match_no_key_and_cells_that_do_not_fit_are_counted(material):
    frame = VISITS.assign(cost=["unknown", "unknown", *VISITS.cost[2:]])
    found = data_findings(material(frame, {"ward": {"keys": ["N", "S"]}, "cost": {"bounds": [0, 1000]}})).reveal()
    assert finding(found, "data.unmatched_rows").evidence["rows"] == (frame.ward == "W").sum()
    assert "2 cells" in finding(found, "data.misfit_cells").message


def test_rows_outside_the_declared_dates_are_counted(material):
    frame = VISITS.assign(day=["2025-12-31"] * 7 + ["2026-03-01"] * 893)
    found = data_findings(material(frame, {"day": {"dates": ["2026-01-01", "2026-12-31"]}})).reveal()
    assert finding(found, "data.unmatched_rows").evidence["rows"] == 7


@pytest.mark.parametrize(
    ("bounds", "codes"),
    [([0, 1000], set()), ([0, 450], {"data.bounds_clip"}), ([0, 899.5], {"data.bounds_are_extremes"})],
)
def test_bounds_that_clip_much_or_equal_an_extreme_are_flagged(material, bounds, codes):
    assert warnings(data_findings(material(VISITS, {"cost": {"bounds": bounds}})).reveal()) == codes


def test_the_ends_of_a_scale_that_many_reach_give_nobody_away(material):
    frame = VISITS.assign(rating=VISITS.row % 5 + 1)
    assert not warnings(data_findings(material(frame, {"rating": {"bounds": [1, 5]}})).reveal())


def test_a_number_column_with_no_numbers_is_flagged(material):
    assert "data.no_values" in warnings(
        data_findings(material(VISITS.assign(x="tall"), {"x": {"bounds": [0, 1]}})).reveal()
    )

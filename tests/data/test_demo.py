import csv

import pandas as pd
import pytest

from fivelock.spec.files import load_spec
from fivelock.spec.keys import label
from fivelock.spec.model import exact
from fivelock_data import DEMO_SPEC
from fivelock_data.derive_demo import write_demo


@pytest.fixture(scope="module")
def spec():
    return load_spec(DEMO_SPEC)


@pytest.fixture(scope="module")
def table(spec):
    return pd.read_csv(spec.dataset.source)


def test_the_table_holds_every_row_of_the_study_with_no_gaps(table):
    assert list(table.columns) == ["person", "year", "site", "sex", "age", "health", "visits", "spending"]
    assert (len(table), table.person.nunique()) == (20_190, 5_912)
    assert not table.isna().any(axis=None)
    assert not table.duplicated(["person", "year"]).any()
    assert table.spending.sum() == pytest.approx(3_463_955.85, abs=2)


# Computed from RAND's unrounded figures.
@pytest.mark.parametrize(
    ("health", "people", "mean", "clipped", "change"),
    [
        ("excellent", 3275, 124, 96, -23),
        ("good", 2088, 187, 137, -27),
        ("fair", 457, 315, 184, -42),
        ("poor", 92, 788, 323, -59),
    ],
)
def test_clipping_spending_at_1000_hides_most_from_the_sickest(table, health, people, mean, clipped, change):
    rows = table[table.health == health]
    before, after = rows.spending.mean(), rows.spending.clip(upper=1000).mean()
    assert rows.person.nunique() == people
    assert (round(before), round(after), round(100 * (after / before - 1))) == (mean, clipped, change)


def test_every_column_but_the_unit_is_declared_to_fit_its_values(spec, table):
    assert {spec.dataset.unit, *spec.columns} == set(table.columns)
    assert spec.dataset.unit not in spec.columns
    for name, column in spec.columns.items():
        if column.keys:
            assert set(table[name].astype(str)) == {label(key) for key in column.keys}
        else:
            assert table[name].between(*column.bounds).mean() > 0.99


def test_the_spec_credits_rand_and_its_examples_leave_budget_to_explore_with(spec):
    assert "RAND" in spec.dataset.description
    assert exact(spec.budget.epsilon) - sum(exact(query.epsilon) for query in spec.queries) >= 1
    assert {name for query in spec.queries for name in query.columns} <= set(spec.columns)


def test_rands_codes_become_labels(tmp_path):
    source = [
        "zper,year,site,female,xage,hlthg,hlthf,hlthp,mdvis,meddol",
        "1,1,1,0,42.87748,0,0,0,0,8.451119",
        "2,5,6,1,.9,0,0,1,12,0",
    ]
    write_demo(csv.DictReader(source), tmp_path / "demo.csv")
    assert (tmp_path / "demo.csv").read_text().splitlines()[1:] == [
        "1,1,Dayton,male,42,excellent,0,8.45",
        "2,5,Georgetown County,female,0,poor,12,0.00",
    ]

"""Practice answers come from the declarations alone."""

import shutil
from itertools import product

import pandas as pd
import pytest

from fivelock import BadInput, Query, Workspace
from fivelock.governance.harm import QUESTIONS, starting_epsilon
from fivelock.spec.dataset import Spec

COLUMNS = {
    "pay": {"bounds": [0, 100]},
    "bonus": {"bounds": "auto"},
    "team": {"keys": ["NA", 7, True]},
    "town": {"keys": "private"},
    "day": {"dates": ["2026-01-01", "2026-12-31"]},
}
CHEAP = {"share": 0.9, "max_rows": 4}


def registered(folder, **budget):
    """Its real rows are few, and all lie at the upper bound."""
    rows = [
        {"id": n, "pay": 100, "bonus": 1, "team": "NA", "town": "markertown", "day": "2026-03-15"} for n in range(9)
    ]
    about = {"name": "staff", "source": pd.DataFrame(rows), "unit": "id", "size_hint": 4000}
    spec = {"dataset": about, "budget": {"epsilon": 3, "delta": 1e-6, **budget}, "columns": COLUMNS}
    return Workspace(folder).register(Spec.parse(spec))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    made = registered(folder := tmp_path_factory.mktemp("workspace"))
    shutil.rmtree(folder / "datasets")
    return made


def test_practice_needs_no_stored_row_and_leaves_the_ledger_as_it_was(dataset):
    before = dataset.entries()
    answer = dataset.practise(Query(statistics=["units", "mean"], column="pay", **CHEAP))
    units, mean = (row.value for row in answer.rows)
    assert units == pytest.approx(4000, abs=200)
    assert 20 < mean < 40
    assert (dataset.entries(), dataset.releases(), answer.share) == (before, (), 0)
    assert answer.to_json()["practice"] is True
    assert "4,000 made-up people" in answer.answer.notes[0]


def test_every_declared_key_gets_rows_and_a_private_one_is_invented(dataset):
    by_team = dataset.practise(Query(statistics=["units"], by=["team"], **CHEAP))
    assert [(row.label, row.value > 100) for row in by_team.rows] == [("NA", True), ("7", True), ("true", True)]
    where = [{"column": "town", "op": "in", "value": ["ely", "made-up a"]}]
    query = Query(statistics=["units", "median"], column="bonus", by=["town"], where=where, max_groups=1, **CHEAP)
    assert {row.label for row in dataset.practise(query).rows} == {"ely", "made-up a"}


def test_a_period_is_filled_with_rows_even_when_its_budget_is_spent(tmp_path):
    dataset = registered(tmp_path, period={"column": "day", "every": "month"})
    query = Query(statistics=["units"], period="2026-03", share=1, max_rows=1)
    dataset.release(query)
    assert dataset.practise(query).rows[0].value == pytest.approx(4000, abs=200)


def test_a_query_that_cannot_be_planned_is_explained(dataset):
    with pytest.raises(BadInput, match="salary"):
        dataset.practise(Query(statistics=["mean"], column="salary", **CHEAP))


def test_a_graver_answer_never_suggests_a_larger_budget():
    mildest, gravest = [0] * len(QUESTIONS), [len(question.answers) - 1 for question in QUESTIONS]
    assert (starting_epsilon(mildest), starting_epsilon([2, 0, 0]), starting_epsilon(gravest)) == (3, 1, 0.5)
    for answers in product(*(range(most + 1) for most in gravest)):
        for at in (at for at, answer in enumerate(answers) if answer):
            milder = [*answers[:at], answers[at] - 1, *answers[at + 1 :]]
            assert starting_epsilon(milder) >= starting_epsilon(answers)

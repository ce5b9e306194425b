"""The steward's comparison with the non-private model."""

import hashlib

import numpy as np
import pytest
from sklearn import linear_model, metrics

from fivelock import BadInput, Workspace
from tests.models.support import LINEAR, LOGISTIC, TREE, model, spec_of
from tests.models.test_training import design


def test_the_non_private_figures_are_scikit_learns_on_units_held_out_by_their_ids(dataset, staff):
    before = dataset.balance()
    study = dataset.steward.study_model(model(LOGISTIC, "leaves"), "site", flipped=0.45).reveal()
    held = np.array([hashlib.md5(f"held out|{unit}".encode()).digest() < b"\x33\x33\x33\x33" for unit in staff["id"]])
    rows, truth = design(staff), staff["leaves"] == "no"
    theirs = linear_model.LogisticRegression(C=1e9, tol=1e-9, max_iter=999).fit(rows[~held], truth[~held])
    assert [each.label for each in study.by_subgroup] == ["N", "S", "W"]
    for compared, kept in ((study.overall, held), (study.by_subgroup[1], held & (staff["site"] == "S"))):
        pair = truth[kept], theirs.predict(rows[kept])
        assert compared.units == staff["id"][kept].nunique()
        assert compared.exact == pytest.approx(
            {"accuracy": metrics.accuracy_score(*pair), "F1": metrics.f1_score(*pair)}
        )
        assert compared.private == pytest.approx(compared.exact, abs=0.01)
    for side in ("exact", "private"):
        found = [getattr(each, side) for each in study.coefficients]
        assert found == pytest.approx([*theirs.intercept_, *theirs.coef_[0]], abs=0.01)
    assert [(point.epsilon, point.current) for point in study.curve][1:4] == [(3e8, False), (1e9, True), (3e9, False)]
    assert [finding.code for finding in study.findings] == ["utility.model_cost_ok", "utility.model_gap_ok"]
    assert dataset.balance() == before
    assert "beside the non-private model" in dataset.entries()[-1].summary


def test_flipped_labels_harm_both_models(dataset):
    study = dataset.steward.study_model(model(LINEAR, "pay"), flipped=0.5).reveal()
    # Half of the signal is lost, which takes the error from 4 to about 7, give or take 0.2.
    assert (
        study.overall.exact["RMSE"]
        < 4.5
        < 5.2
        < min(study.after_flipping.exact["RMSE"], study.after_flipping.private["RMSE"])
    )


def test_too_small_a_cost_is_amber(dataset):
    # A tree of one level never predicts one of the three classes, which costs a third of its F1.
    study = dataset.steward.simulate(model(TREE, "grade", epsilon=0.01)).reveal()
    assert (study.findings[0].code, study.findings[0].status) == ("utility.model_cost", "amber")


def test_rows_with_no_id_are_held_out_by_their_values_and_not_their_order(tmp_path, staff):
    found = []
    for name, rows in (("forward", staff), ("backward", staff[::-1])):
        dataset = Workspace(tmp_path / name).register(spec_of(rows, name, unit=None, one_row_per_unit=True))
        found.append(dataset.steward.study_model(model(LINEAR, "pay"), flipped=0).reveal().overall)
    assert 500 < found[0].units == found[1].units < 700
    assert found[0].exact == pytest.approx(found[1].exact)


def test_what_cannot_be_studied_is_explained(dataset):
    with pytest.raises(BadInput, match="Too few rows"):
        dataset.steward.study_model(model(TREE, "pay", where=[{"column": "age", "op": ">", "value": 99}]))
    with pytest.raises(BadInput, match=r"from 0 to 0\.5"):
        dataset.steward.study_model(model(TREE, "pay"), flipped=10)

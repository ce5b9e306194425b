"""The integrations whose libraries are light, against the real ones."""

import pickle
import subprocess
import sys
from importlib.metadata import requires

import numpy as np
import pytest

from fivelock import BadInput, Refused
from fivelock.integrations import charged

VALUES = np.linspace(0, 1, 200)
FEATURES, LABELS = VALUES.reshape(-1, 1), (VALUES > 0.5).astype(int)
HEAVY = ("torch", "opacus", "transformers", "prefect", "airflow", "diffprivlib", "pydp")


def charges(dataset):
    return [receipt.cost["epsilon"] for receipt in dataset.receipts()]


def with_opendp():
    import opendp.prelude as dp

    dp.enable_features("contrib")
    count = (dp.vector_domain(dp.atom_domain(T=float, nan=False)), dp.symmetric_distance()) >> dp.t.then_count()
    noisy = count >> dp.m.then_laplace(2.0)
    assert noisy.map(1) == 0.5
    return noisy(VALUES.tolist())


def with_pydp():
    return pytest.importorskip("pydp.algorithms.laplacian").Count(0.5, dtype="float").quick_result(VALUES.tolist())


@pytest.mark.parametrize(("library", "count"), [("OpenDP", with_opendp), ("PyDP", with_pydp)])
def test_a_block_is_charged_before_it_runs_and_does_not_run_unpaid(register, library, count):
    dataset, answers = register(), []

    def release():
        with charged(dataset, epsilon=0.5, library=library) as receipt:
            assert dataset.receipts()[-1] == receipt
            answers.append(count())

    release()
    release()
    with pytest.raises(Refused, match="too little"):
        release()
    assert answers == pytest.approx([200, 200], abs=40)
    assert charges(dataset) == [0.5, 0.5]


def test_a_block_that_fails_is_not_refunded(register):
    with pytest.raises(ZeroDivisionError), charged(dataset := register(), epsilon=0.5):
        _ = 1 / 0
    assert charges(dataset) == [0.5]


@pytest.fixture
def accountant(register):
    from fivelock.integrations.diffprivlib import LedgerAccountant

    return LedgerAccountant(dataset := register()), dataset


def test_diffprivlib_is_charged_before_it_draws_noise(accountant, monkeypatch):
    from diffprivlib import mechanisms, models, tools

    ledger, dataset = accountant
    real, seen = mechanisms.LaplaceTruncated.randomise, []
    monkeypatch.setattr(mechanisms.LaplaceTruncated, "randomise", lambda *a: seen.append(charges(dataset)) or real(*a))
    assert tools.mean(VALUES, epsilon=0.6, bounds=(0, 1), accountant=ledger) == pytest.approx(0.5, abs=0.2)
    assert seen == [[0.6]]
    model = models.GaussianNB(epsilon=0.6, bounds=(0, 1), accountant=ledger)
    with pytest.raises(Refused, match="too little"):
        model.fit(FEATURES, LABELS)
    assert not hasattr(model, "theta_")
    assert (ledger.total()[0], ledger.remaining(2)[0]) == pytest.approx((0.6, 0.2))
    assert [receipt.claim.title for receipt in dataset.receipts()] == ["diffprivlib's mean"]


def test_ones_own_check_is_free_and_ones_own_spend_is_charged(accountant):
    ledger, dataset = accountant
    assert ledger.check(0.5, 0)
    with pytest.raises(Refused):
        ledger.check(1.5, 0)
    ledger.spend(0.25, 0)
    assert charges(dataset) == [0.25]


def test_as_the_default_each_fold_pays_a_forest_pays_once_and_bounds_must_be_given(accountant):
    from diffprivlib import models, tools
    from diffprivlib.utils import PrivacyLeakWarning
    from sklearn.model_selection import cross_val_score

    ledger, dataset = accountant
    with ledger:
        cross_val_score(models.GaussianNB(epsilon=0.1, bounds=(0, 1)), FEATURES, LABELS, cv=2, error_score="raise")
        known = {"bounds": (0, 1), "classes": [0, 1]}
        models.RandomForestClassifier(3, epsilon=0.2, n_jobs=2, **known).fit(FEATURES, LABELS)
        models.DecisionTreeClassifier(epsilon=0.2, **known).fit(FEATURES, LABELS)
        with pytest.raises(PrivacyLeakWarning):
            tools.mean(VALUES, epsilon=0.1)
    tools.mean(VALUES, epsilon=0.1, bounds=(0, 1))
    assert charges(dataset) == [0.1, 0.1, 0.2, 0.2]


def test_a_model_that_was_made_before_the_block_pays_inside_it(accountant):
    from diffprivlib.models import GaussianNB
    from sklearn.base import clone

    ledger, dataset = accountant
    model = GaussianNB(epsilon=0.4, bounds=(0, 1))
    with ledger:
        model.fit(FEATURES, LABELS)
        clone(model).fit(FEATURES, LABELS)
        with pytest.raises(Refused, match="too little"):
            model.fit(FEATURES, LABELS)
    model.fit(FEATURES, LABELS)
    assert charges(dataset) == [0.4, 0.4]


def test_a_saved_model_predicts_and_cannot_train_for_free(accountant):
    from diffprivlib.models import GaussianNB

    model = GaussianNB(epsilon=0.5, bounds=(0, 1), accountant=accountant[0]).fit(FEATURES, LABELS)
    loaded = pickle.loads(pickle.dumps(model))
    assert list(loaded.predict(FEATURES)) == list(model.predict(FEATURES))
    with pytest.raises(BadInput, match="no longer reaches"):
        loaded.fit(FEATURES, LABELS)


def test_the_plain_install_needs_none_of_the_libraries(tmp_path):
    plain = " ".join(line for line in requires("fivelock") if "extra ==" not in line)
    assert not [name for name in (*HEAVY, "python-dp") if name in plain]
    script = f"""
import importlib, sys
sys.modules.update(dict.fromkeys({HEAVY!r}))
import fivelock, fivelock.cli
from fivelock.integrations import charged
about = {{"name": "a", "source": "a.csv", "one_row_per_unit": True}}
with charged(fivelock.Workspace("home").register(fivelock.Spec(dataset=about, budget={{"epsilon": 1}})), epsilon=1):
    for name in ("opacus", "prefect", "diffprivlib", "airflow"):
        try:
            importlib.import_module("fivelock.integrations." + name)
        except ImportError as error:
            print(error)
"""
    (tmp_path / "a.csv").write_text("pay\n1\n2\n")
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *extras, airflow = done.stdout.splitlines()
    assert [line.rpartition(" ")[2] for line in extras] == ["'.[opacus]'", "'.[prefect]'", "'.[diffprivlib]'"]
    assert "needs Airflow" in airflow

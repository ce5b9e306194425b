import pytest

from tests.dashboard.driving import Screen, register


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("FIVELOCK_HOME", str(tmp_path))
    return register("models")


def test_a_model_is_trained_on_its_page_and_studied_under_review(dataset):
    screen = Screen("model", dataset)
    assert "Choose the column to predict" in screen.text()
    screen.set("selectbox", "Predict", "team")
    screen.set("multiselect", "From", ["grade", "pay"])
    screen.set("radio", "With", "decision_tree")
    assert "The tree can grow to a depth of" in screen.text()
    screen.click("Release")
    (release,) = dataset.releases()
    assert (release.query.model, release.query.features) == ("decision_tree", ("grade", "pay"))
    assert [word for word in ("Baseline accuracy", "Rules", "Predicts team") if word not in screen.text()] == []

    review = Screen("review", dataset)
    review.app.session_state["review.tab"] = "Models"
    review.run()
    assert "Confidential" not in review.text()
    assert dataset.entries()[-1].kind == "release"
    review.app.session_state["review.tab"] = "Models"
    review.click("Compare with the non-private model")
    review.app.session_state["review.tab"] = "Models"
    review.run()
    assert [word for word in ("Confidential", "Non-private, 10% of labels") if word not in review.text()] == []
    assert dataset.balance().spent == release.plan.cost

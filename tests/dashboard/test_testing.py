"""A new shape of question is drawn before lock 3 has tested it, and the page then shows the verdict."""

import pytest

from fivelock import Query, Refused
from fivelock.locks import mechanism_bounding
from fivelock.locks.mechanism_samples import Violation
from fivelock_dashboard.analyst.draft import Draft
from tests.dashboard.driving import Screen, register


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("FIVELOCK_HOME", str(tmp_path / "workspace"))
    return register("pay")


def lock_3(check):
    return {finding.code for finding in check.lights[2].findings}


def test_the_page_ends_with_the_pass(dataset):
    query = Query(statistics=["count"], share=0.1, max_rows=173)
    assert lock_3(dataset.check(query, wait=False)) == {"mechanism.testing"}
    text = Screen("ask", dataset, Draft("pay", query)).text()
    assert "Testing" not in text
    assert "against the stated sensitivity: no violation found" in text
    assert "mechanism.sensitivity_ok" in lock_3(dataset.check(query, wait=False))


def test_a_failure_shuts_the_button_and_a_release_never_goes_without_the_test(dataset, monkeypatch):
    monkeypatch.setattr(mechanism_bounding, "bounding", lambda *_: Violation("A made-up unit moved too much.", {}))
    query = Query(statistics=["count"], share=0.1, max_rows=174)
    assert not dataset.check(query, wait=False).refusals
    with pytest.raises(Refused, match="moved too much"):
        dataset.release(query)
    screen = Screen("ask", dataset, Draft("pay", query))
    assert "moved too much" in screen.text()
    assert screen.find("button", "Release").disabled

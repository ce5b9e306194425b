import pandas as pd
import pytest

from fivelock import BadInput, Refused, Workspace, diagnostics
from fivelock.spec.wall import Confidential
from tests.workspace.support import COLUMNS, codes, count, kinds, mean, people, spec_of

HIGH = "parameters.epsilon_refused"
LAX = {"budget": {"epsilon": 100}, "policy": {"red_epsilon": 1000}}


def found(check):
    return {finding.code for finding in check.findings}


def test_an_override_lets_a_first_run_through_and_lapses_with_the_budget_or_policy(workspace, table):
    spec = spec_of(table, count(), budget={"epsilon": 20})
    with pytest.raises(Refused) as refusal:
        workspace.run(spec)
    assert codes(refusal) == [HIGH]
    for _ in range(2):
        (release,) = workspace.run(spec, overrides={HIGH: "Test data"})
    dataset = workspace.dataset("staff")
    assert kinds(dataset) == ["registered", "override", "release"]
    assert (release.lights[0].status, release.lights[0].findings[0].override) == ("amber", "Test data")
    for change in ({"policy": {"red_epsilon": 11}}, {"budget": {"epsilon": 30}}):
        assert not dataset.check(mean()).refusals
        dataset.steward.amend(dataset.spec.replace(**change), "Reviewed")
        assert [finding.code for finding in dataset.check(mean()).refusals] == [HIGH]
        dataset.steward.override(HIGH, "Still test data")
    assert any("Test data" in sentence for sentence in dataset.disclosures())


def test_a_policy_that_refuses_unreliable_answers_can_be_overridden(workspace, table):
    dataset = workspace.register(spec_of(table, size_hint=300, policy={"refuse_unreliable": True}))
    (red,) = dataset.check(mean(0.001)).refusals
    dataset.steward.override(red.code, "A demonstration")
    assert dataset.release(mean(0.001)).rows


@pytest.mark.parametrize(("code", "reason"), [("budget.exceeded", "Please"), ("mechanism.overflow", "x"), (HIGH, " ")])
def test_only_a_policy_finding_with_a_reason_is_overridden(dataset, code, reason):
    with pytest.raises(BadInput):
        dataset.steward.override(code, reason)
    assert kinds(dataset) == ["registered"]


def test_kept_bounds_fill_in_auto_without_changing_the_spec_or_stopping_a_replay(workspace):
    spec = spec_of(pd.DataFrame(people(2000)), mean(10), columns={"pay": {"bounds": "auto"}}, **LAX)
    (release,) = workspace.run(spec)
    dataset = workspace.dataset("staff")
    dataset.steward.keep_bounds(release)
    assert dataset.check(mean(1)).plan.limits.bounds == release.answer.chosen.bounds
    assert dataset.spec.columns["pay"].bounds == "auto"
    assert workspace.run(spec)[0].replayed
    assert kinds(dataset) == ["registered", "release", "bounds_kept"]
    banded = count(1, by=[{"column": "pay", "bins": 2}])
    assert [dataset.release(banded).replayed for _ in range(2)] == [False, True]
    dataset.steward.amend(spec_of(None, columns={"pay": {"bounds": [0, 7]}}, **LAX))
    assert dataset.context.columns["pay"].bounds == (0, 7)


def test_a_release_that_estimated_no_bounds_has_none_to_keep(dataset):
    with pytest.raises(BadInput, match="estimated no bounds"):
        dataset.steward.keep_bounds(dataset.release(mean()))


def test_a_verdict_on_bias_is_attested_or_measured_and_lapses_with_the_data(workspace, table):
    dataset = workspace.register(spec_of(table, **LAX))
    assert "utility.bias_not_assessed" in found(dataset.check(mean()))
    dataset.steward.attest_bias("pay", False, "Managers are clipped")
    assert "utility.bias_possible" in found(dataset.check(mean()))
    dataset.release(mean(50, statistics=["clipped"]))
    assert "utility.bias_acceptable" in found(dataset.check(mean()))
    workspace.register(spec_of(pd.DataFrame(people(99)), **LAX))
    assert "utility.bias_not_assessed" in found(dataset.check(mean()))


def test_every_look_is_confidential_recorded_and_free(dataset):
    steward = dataset.steward
    results = [
        steward.table().profile,
        steward.findings(),
        steward.subgroup_columns(),
        steward.simulate(mean(), "site"),
        steward.error_curve(mean()),
        steward.clipping_bias("pay", (0, 50), "site"),
    ]
    steward.findings()
    assert all(isinstance(result, Confidential) for result in results)
    assert kinds(dataset) == ["registered", *["look"] * 6]
    assert dataset.balance().share_spent == 0
    assert any("ada looked at confidential facts 6 times" in sentence for sentence in dataset.disclosures())


def test_a_look_is_in_the_ledger_before_a_row_is_read(workspace, dataset, monkeypatch):
    monkeypatch.setattr(diagnostics, "data_findings", lambda _: kinds(Workspace(workspace.folder).dataset("staff")))
    assert dataset.steward.findings() == ["registered", "look"]


def test_a_look_before_registration_changes_no_light_and_stays_on_record(workspace, table):
    spec = spec_of(table, mean(), columns={**COLUMNS, "pay": {"bounds": [0, 10]}})
    examined = workspace.examine(spec)
    assert examined.checks == workspace.check(spec)
    assert any(finding.status != "green" for finding in examined.data.reveal())
    assert workspace.names() == ()
    assert kinds(workspace.register(spec)) == ["look", "registered"]


def test_labels_from_the_data_stay_disclosed_after_they_are_replaced(workspace, table):
    dataset = workspace.register(spec_of(table, columns={"site": {"keys": ["N", "S"], "origin": "data"}}))
    workspace.register(spec_of(table))
    text = " ".join(dataset.disclosures())
    assert 'labels of "site" were taken from the data' in text
    assert "delimiter" in text

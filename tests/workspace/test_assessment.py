"""The questionnaire and the sign-off."""

import json
from datetime import UTC, datetime

import pytest

from fivelock import BadInput, Refused, Workspace
from fivelock.cli import main
from fivelock.spec.answers import Action, level
from tests.report.tables import fill_in, labelled, staff


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "home", actor="Dana")


@pytest.fixture
def dataset(workspace):
    return workspace.register(staff())


def missing(dataset):
    return {task.id for task in dataset.assessment.progress().missing}


def test_an_answer_survives_with_a_name_and_a_date_and_adds_no_event(workspace, dataset):
    before, today = dataset.entries(), datetime.now(UTC).date()
    dataset.assessment.answer("controller", " Acme ")
    dataset.assessment.answer("team", "Us", by="Example Reviewer")
    answers = Workspace(workspace.folder).dataset("staff").assessment.read().answers
    own, named = answers["controller"].attested, answers["team"].attested
    assert (answers["controller"].value, own.by, own.entered_by) == ("Acme", "Dana", None)
    assert (named.by, named.entered_by) == ("Example Reviewer", "Dana")
    assert 0 <= (own.on - today).days <= 1
    assert dataset.entries() == before
    assert "team" not in missing(dataset)
    dataset.assessment.answer("team", "")
    assert "team" in missing(dataset)


def test_a_question_is_required_only_where_it_applies(dataset):
    dataset.assessment.answer("special_categories", False)
    assert "special_condition" not in missing(dataset)
    dataset.assessment.answer("special_categories", "yes")
    assert "special_condition" in missing(dataset)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('contoller = "x"', 'Did you mean "controller"'),
        ('decision = "maybe"', "not an option"),
        ('review_date = "soon"', "must be a date"),
        ('criteria = ["none", "scale"]', "cannot be chosen together"),
        ("retention = 5", "must be text"),
        ("retention.not_applicable = true", "say in the note why"),
        ('decision = { not_applicable = true, note = "x" }', "always applies"),
        ("[risks.loss]\nlikelihood = 5\nseverity = 1\nlikelihood_after = 1\nseverity_after = 1", "loss.likelihood"),
        ("= oops", "neither valid TOML nor valid JSON"),
    ],
)
def test_a_file_with_a_mistake_names_it_and_saves_nothing(dataset, text, message):
    with pytest.raises(BadInput, match=message):
        dataset.assessment.load(f'[answers]\nteam = "Us"\n{text}'.encode())
    assert dataset.assessment.read().answers == {}


def test_a_file_carries_every_answer_but_cannot_backdate_one(workspace, dataset):
    fill_in(dataset)
    other = workspace.register(labelled("other", "place", ["a", "b"]))
    other.assessment.load(dataset.assessment.to_toml().encode())
    assert missing(other) == set()
    assert other.assessment.read().value("criteria") == ("sensitive", "scale", "vulnerable")
    action = {"measure": "Lock it", "owner": "Kim", "attested": {"by": "The minister", "on": "2001-01-01"}}
    other.assessment.load(json.dumps({"actions": {"door": action}}).encode())
    assert other.assessment.read().actions["door"].attested.by == "Dana"


def test_the_demos_examples_never_count(workspace):
    assessment = workspace.open_demo().assessment
    assessment.load(assessment.to_toml().encode())
    assessment.confirm_copies()
    assert assessment.read().answers["controller"].example
    assert assessment.progress().done == 0
    with pytest.raises(Refused, match="required items are open: Controller"):
        assessment.sign_off()


def test_a_copy_is_open_until_confirmed_and_brings_no_decision(workspace, dataset):
    fill_in(dataset)
    other = workspace.register(labelled("other", "place", ["a", "b"]))
    other.assessment.answer("team", "Our own")
    other.assessment.copy_from(dataset.assessment)
    assert other.assessment.progress().done == 1
    other.assessment.confirm_copies()
    assert missing(other) == {"dpo_advice", "advice_followed", "consult_authority", "decision", "review_date"}
    assert other.assessment.read().value("team") == "Our own"


def test_only_an_officer_advises_decides_and_signs(workspace, dataset):
    fill_in(dataset)
    analyst, steward, officer = (
        workspace.viewing_as(role).dataset("staff").assessment for role in ("analyst", "steward", "officer")
    )
    before = analyst.read()
    for act in [
        lambda: analyst.answer("team", "Me"),
        lambda: steward.answer("decision", "approve"),
        lambda: steward.answer("dpo_advice", ""),
        lambda: steward.load(b'[answers]\nteam = "Me"\ndecision = "approve"'),
        steward.sign_off,
    ]:
        with pytest.raises(Refused, match="Only"):
            act()
    assert analyst.read() == before
    steward.answer("team", "Me")
    with pytest.raises(Refused, match="changed while you were reading"):
        officer.sign_off(seen=before)
    assert officer.sign_off(seen=officer.read()).current


def test_a_sign_off_covers_one_state_of_the_answers_and_the_ledger(dataset):
    fill_in(dataset)
    assessment = dataset.assessment
    assessment.sign_off()
    dataset.record_export("a report")
    dataset.steward.table()
    assessment.load(assessment.to_toml().encode())
    assert assessment.signed().current
    assessment.answer("retention", "For ever")
    assessment.remove_risk("loss")
    assessment.save_action(Action(measure="Lock it", owner="Kim"))
    dataset.steward.attest_bias("pay", True, "Fine.")
    starts = [
        'The answer on "Retention" was changed by Dana',
        'The risk "Loss',
        'The action "Lock it" was added',
        "Event",
    ]
    assert all(change.startswith(start) for change, start in zip(assessment.signed().changes, starts, strict=True))
    assert assessment.signed().answers.value("retention") != "For ever"


def test_the_commands_load_answers_and_sign(workspace, dataset, tmp_path, capsys):
    file, where = tmp_path / "answers.toml", ["--workspace", str(workspace.folder)]
    assert main(["sign-off", "staff", *where]) == 3
    fill_in(dataset)
    assert main(["answers", "staff", "-o", str(file), *where]) == 0
    dataset.assessment.answer("team", "")
    page = tmp_path / "report.html"
    flags = ["--answers", str(file), "--annex", "pipl", "--paper", "letter", "--from", "2020-01-01"]
    assert main(["report", "staff", "-o", str(page), *flags, *where]) == 0
    assert all(words in page.read_text() for words in ["Annex A. China", "size: Letter", "from 2020-01-01"])
    assert main(["sign-off", "staff", "--by", "Example Reviewer", *where]) == 0
    capsys.readouterr()
    assert main(["answers", "staff", "--json", *where]) == 0
    assert json.loads(capsys.readouterr().out)["signed"]["by"] == "Example Reviewer"


def test_risk_levels():
    assert [level(1, 3), level(2, 2), level(3, 2), level(2, 4)] == ["low", "medium", "medium", "high"]

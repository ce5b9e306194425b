"""Run by `make test-integrations`, against a real Prefect server on the loopback interface."""

import os
import tempfile

import pytest

from fivelock import Pending, Refused, Workspace

_HOME = tempfile.TemporaryDirectory()
# Prefect reads these as it is imported.
os.environ.pop("PREFECT_API_URL", None)
os.environ.update(
    PREFECT_HOME=_HOME.name,
    PREFECT_SERVER_API_HOST="127.0.0.1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    DO_NOT_TRACK="1",
)

from prefect import flow  # noqa: E402
from prefect.testing.utilities import prefect_test_harness  # noqa: E402

from fivelock.integrations.prefect import run_spec  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def server():
    with prefect_test_harness(server_startup_timeout=600):
        yield


def kinds(folder):
    return [entry.kind for entry in Workspace(folder).dataset("staff").entries()]


def test_a_retry_replays_even_where_the_data_has_changed_and_the_next_run_reads_it(pipeline, tmp_path):
    spec, answers = pipeline(), []

    @flow(retries=1)
    def publish():
        answers.append(run_spec(spec, workspace=tmp_path / "home"))
        if len(answers) == 1:
            pipeline(rows=400)
            raise OSError("The answers could not be sent on.")

    publish()
    first, retry = (answer["releases"][0] for answer in answers)
    assert (first["replayed"], retry["replayed"], retry["rows"]) == (False, True, first["rows"])
    assert answers[1]["budget"]["spent"]["epsilon"] == 0.4
    assert kinds(tmp_path / "home") == ["registered", "release"]
    publish()
    assert answers[2]["releases"][0]["version"] == 2


def test_a_red_lock_fails_the_flow_and_is_not_retried(pipeline, tmp_path):
    @flow
    def publish(spec):
        return run_spec.with_options(retries=2)(spec, workspace=tmp_path / "home")

    publish(pipeline())
    state = publish(pipeline(epsilon=0.7), return_state=True)
    assert state.is_failed()
    with pytest.raises(Refused, match="too little"):
        state.result()
    assert kinds(tmp_path / "home") == ["registered", "release", "refusal"]


def test_a_task_that_waits_for_an_officer_is_retried(pipeline, tmp_path):
    spec, waits = pipeline(policy="approve_share = 0.1"), []

    def approving(task, run, state):
        dataset = Workspace(tmp_path / "home").dataset("staff")
        dataset.officer.approve(dataset.requests()[0].id, "Fine", alone=True)
        waits.append(state.data)
        return run_spec.retry_condition_fn(task, run, state)

    @flow
    def publish():
        return run_spec.with_options(retries=1, retry_condition_fn=approving)(spec, workspace=tmp_path / "home")

    assert publish()["budget"]["spent"]["epsilon"] == 0.4
    assert [type(each) for each in waits] == [Pending]

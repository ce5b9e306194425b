"""Run by `make test-integrations`. Real DAG runs, by `airflow dags test`, which listens on no port."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

FIVELOCK = Path(__file__).parents[2] / ".venv" / "bin" / "fivelock"
DAG = """
import json
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG

from fivelock.integrations.airflow import FivelockRunOperator

FOLDER = Path({folder!r})


class Interrupted(FivelockRunOperator):
    "Loses its first answer after paying for it, while the table grows."

    def execute(self, context):
        answer = super().execute(context)
        (FOLDER / f"try-{{context['ti'].try_number}}.json").write_text(json.dumps(answer))
        if context["ti"].try_number == 1:
            with (FOLDER / "staff.csv").open("a") as table:
                table.write("new,1\\n")
            raise OSError("The worker was lost.")
        return answer


with DAG({name!r}):
    {operator}(
        task_id="publish",
        spec=FOLDER / "spec.toml",
        workspace=FOLDER / "home",
        command={command!r},
        retries=2,
        retry_delay=timedelta(0),
    )
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("airflow")).joinpath("dags").mkdir()
    done = airflow(folder, "db", "migrate")
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


def airflow(home, *arguments):
    settings = {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
        "AIRFLOW__METRICS__OTEL_ON": "false",
        "AIRFLOW__TRACES__OTEL_ON": "false",
        "SCARF_ANALYTICS": "false",
        "DO_NOT_TRACK": "1",
    }
    # A developer's own Airflow must never receive a test's runs.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    command = [Path(sys.executable).with_name("airflow"), *arguments]
    return subprocess.run(command, env=inherited | settings, capture_output=True, text=True)


def dag_run(home, folder, name, operator="FivelockRunOperator"):
    """The task's last state, its number of tries, and the log."""
    text = DAG.format(folder=str(folder), name=name, operator=operator, command=str(FIVELOCK))
    (home / "dags" / f"{name}.py").write_text(text)
    done = airflow(home, "dags", "test", name)
    with closing(sqlite3.connect(home / "airflow.db")) as database:
        found = database.execute("SELECT state, try_number FROM task_instance WHERE dag_id = ?", [name]).fetchall()
    assert len(found) == 1, done.stdout + done.stderr
    return *found[0], done.stdout + done.stderr


def kinds(folder):
    printed = subprocess.check_output([FIVELOCK, "ledger", "staff", "--json", "--workspace", folder / "home"])
    return [event["kind"] for event in json.loads(printed)["events"]]


def test_a_retry_replays_and_pays_nothing(home, pipeline, tmp_path):
    pipeline()
    state, tries, log = dag_run(home, tmp_path, "retried", "Interrupted")
    assert (state, tries) == ("success", 2), log
    first, retry = (json.loads((tmp_path / f"try-{n}.json").read_text())["releases"][0] for n in (1, 2))
    assert (first["replayed"], retry["replayed"], retry["rows"]) == (False, True, first["rows"])
    assert kinds(tmp_path) == ["registered", "release"]


def test_a_red_lock_fails_the_task_with_no_retry(home, pipeline, tmp_path):
    pipeline(epsilon=1.5)
    state, tries, log = dag_run(home, tmp_path, "red")
    assert (state, tries) == ("failed", 1), log
    assert "too little" in log


def test_a_task_that_waits_for_an_officer_is_retried_and_asks_once(home, pipeline, tmp_path):
    pipeline(policy="approve_share = 0.1")
    state, tries, log = dag_run(home, tmp_path, "waiting")
    assert (state, tries) == ("failed", 3), log
    assert kinds(tmp_path) == ["registered", "request"]

import os
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import pytest
from sqlalchemy import Engine, create_engine, event
from sqlalchemy.exc import OperationalError

from fivelock.ledger import Ledger
from fivelock.spec.errors import BadInput


@pytest.fixture
def path(tmp_path):
    return tmp_path / "workspace" / "ledger.sqlite"


@pytest.fixture
def ledger(path):
    ledger = Ledger(path)
    with ledger.writing("pay") as chain:
        chain.append("registration", "sam", "{}")
        chain.append("release", "ana", "[1]", key="a")
        chain.append("release", "ana", "[2]", key="b")
        chain.append("refusal", "ana", "[3]", key="a")
    return ledger


def numbers(ledger, *kinds, after=0):
    with ledger.reading("pay") as chain:
        return [event.number for event in chain.events(*kinds, after=after)]


def tamper(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"DROP TRIGGER events_refuse_update; DROP TRIGGER events_refuse_delete; {script}")


def test_an_event_comes_back_exactly_after_a_restart(path):
    body = '{ "性别":  1.10,\r\n"b": "\\u0000" }'
    with Ledger(path).writing('Mother\'s "job"') as chain:
        written = chain.append("release", "zoë", body, key="007")
    with Ledger(path).reading('Mother\'s "job"') as chain:
        (read,) = chain.events()
        assert chain.fault() is None
    assert read == written
    assert (read.number, read.kind, read.actor, read.body, read.key) == (1, "release", "zoë", body, "007")
    at = datetime.fromisoformat(read.at)
    assert (at.utcoffset(), at.microsecond) == (timedelta(0), 0)


def test_events_are_chosen_by_kind_and_number(ledger):
    assert numbers(ledger) == [1, 2, 3, 4]
    assert numbers(ledger, "refusal", "registration") == [1, 4]
    assert numbers(ledger, "release", after=2) == [3]


def test_the_latest_event_is_found_by_kind_and_key(ledger):
    with ledger.reading("pay") as chain:
        assert chain.head().number == 4
        assert chain.latest("registration", "release").number == 3
        assert chain.latest("release", key="a").number == 2
        assert chain.latest(key="a").number == 4
        assert chain.latest("registration", key="a") is None
        assert chain.latest(key="") is None


@pytest.mark.parametrize("kinds", [(), ("old",), ("old", "absent"), ("release",), ("release", "old")])
@pytest.mark.parametrize("key", [None, "0", "absent"])
def test_the_work_of_a_look_up_does_not_grow_with_the_chain(ledger, path, kinds, key):
    steps = []

    def count_steps(connection):
        connection.connection.dbapi_connection.set_progress_handler(lambda: steps.append(1), 1)

    rows = [(n, "old" if n == 5 else "release", str(n - 5)) for n in range(5, 2000)]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executemany("INSERT INTO events VALUES (NULL, 'pay', ?, ?, '', '', ?, '', '', '')", rows)
    event.listen(Engine, "engine_connect", count_steps)
    try:
        with ledger.reading("pay") as chain:
            chain.latest(*kinds, key=key)
    finally:
        event.remove(Engine, "engine_connect", count_steps)
    assert 0 < len(steps) < 500


def test_each_dataset_has_a_chain_of_its_own(ledger):
    with ledger.writing("health") as chain:
        assert (chain.events(), chain.head(), chain.latest(key="a"), chain.fault()) == ((), None, None, None)
        assert chain.append("registration", "sam", "{}").number == 1
    with ledger.reading("pay") as chain:
        assert (chain.head().number, chain.fault()) == (4, None)


def test_datasets_are_listed_in_the_order_of_their_first_event_of_a_kind(ledger):
    for name, kind in [("a", "look"), ("z", "registration"), ("pay", "registration")]:
        with ledger.writing(name) as chain:
            chain.append(kind, "sam", "{}")
    with ledger.writing("a") as chain:
        chain.append("registration", "sam", "{}")
        assert chain.datasets("registration") == ("pay", "z", "a")
        assert ledger.datasets("registration") == ("pay", "z")
    assert ledger.datasets("look") == ("a",)


@pytest.mark.parametrize("stop", [ValueError, KeyboardInterrupt])
def test_an_exception_undoes_every_append(ledger, stop):
    def append_and_stop():
        with ledger.writing("pay") as chain:
            chain.append("release", "ana", "{}")
            chain.append("release", "ana", "{}")
            raise stop

    with pytest.raises(stop):
        append_and_stop()
    with ledger.writing("pay") as chain:
        assert (chain.head().number, chain.fault()) == (4, None)


def test_an_error_from_another_database_is_not_blamed_on_the_ledger(ledger):
    with pytest.raises(OperationalError), ledger.writing("pay"), create_engine("sqlite://").connect() as other:
        other.exec_driver_sql("SELECT * FROM absent")


def test_a_reader_keeps_its_snapshot_and_does_not_hold_up_a_writer(ledger):
    with ledger.reading("pay") as snapshot:
        with ledger.writing("pay") as chain:
            chain.append("release", "ana", "{}")
        assert (snapshot.head().number, snapshot.fault()) == (4, None)
    assert numbers(ledger, after=4) == [5]


def test_a_reader_cannot_append(ledger):
    with ledger.reading("pay") as chain, pytest.raises(RuntimeError, match="writing"):
        chain.append("release", "ana", "{}")


def test_a_writer_is_told_at_once_that_it_would_wait_for_itself(ledger):
    with ledger.writing("pay"), pytest.raises(RuntimeError, match="already writing"), ledger.writing("health"):
        pass


@pytest.mark.parametrize(
    "statement",
    ["UPDATE events SET body = '{}'", "DELETE FROM events", "INSERT OR REPLACE INTO events SELECT * FROM events"],
)
@pytest.mark.usefixtures("ledger")
def test_the_database_itself_refuses_to_change_an_event(path, statement):
    with closing(sqlite3.connect(path)) as connection, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        connection.execute(statement)


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("UPDATE events SET body = '[0]' WHERE number = 2", "Event 2 was edited"),
        ("UPDATE events SET key = NULL WHERE number = 3", "Event 3 was edited"),
        ("UPDATE events SET number = 9 WHERE number = 2", "Event 2 is out of order"),
        ("DELETE FROM events WHERE number = 2", "Event 2 was removed."),
        ("DELETE FROM events WHERE number = 4", "Event 4 was removed from the end."),
        ("DELETE FROM events", "Events 1 to 4 were removed from the end."),
        ("DELETE FROM heads", "Event 1 lies past the recorded end"),
        ("UPDATE heads SET hash = 'x'", "Event 4 was edited or replaced"),
    ],
)
def test_a_change_made_from_outside_is_named(ledger, path, script, fault):
    tamper(path, script)
    with ledger.reading("pay") as chain:
        assert chain.fault().startswith(fault)


def test_appending_cannot_cover_up_a_removed_end(ledger, path):
    tamper(path, "DELETE FROM events WHERE number = 4")
    with pytest.raises(BadInput, match="Event 4 was removed from the end"), ledger.writing("pay") as chain:
        chain.append("release", "ana", "{}")


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE events SET body = x'00'",
        "UPDATE events SET body = CAST(x'ff' AS TEXT)",
        "UPDATE heads SET number = 'four'",
        "DROP TABLE heads",
    ],
)
def test_a_row_of_the_wrong_shape_is_reported_as_damage(ledger, path, script):
    tamper(path, script)
    with pytest.raises(BadInput, match="damaged"), ledger.reading("pay") as chain:
        chain.fault()


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX")
def test_the_folder_the_file_and_its_side_files_are_for_the_owner_alone(ledger, path):
    with ledger.writing("pay") as chain:
        chain.append("release", "ana", "{}")
        modes = {file.name: file.stat().st_mode & 0o777 for file in path.parent.rglob("*") if file.is_file()}
    assert {"ledger.sqlite", "ledger.sqlite-wal", "ledger.sqlite-shm", "signing.key"} <= set(modes)
    assert set(modes.values()) == {0o600}
    assert path.parent.stat().st_mode & 0o777 == 0o700
    path.chmod(0o644)
    Ledger(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_commit_waits_for_the_disk(ledger):
    with ledger._database.transaction(write=True) as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL


def test_signs_that_mean_something_in_a_url_are_plain_in_a_path(tmp_path):
    path = tmp_path / "50% of #1 性别" / "a%20b.sqlite"
    with Ledger(path).writing("pay") as chain:
        chain.append("registration", "sam", "{}")
    assert list(tmp_path.rglob("*.sqlite*")) == [path]
    assert list(tmp_path.iterdir()) == [path.parent]
    assert Ledger(path).datasets("registration") == ("pay",)

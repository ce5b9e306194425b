"""Trouble with the file or the disk is told in plain words, and loses nothing."""

import os
import sqlite3
import tempfile
import traceback
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from fivelock.ledger import Ledger, sqlite
from fivelock.spec.errors import BadInput

SECRET = "planted-987654"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")


def append(ledger, size=1):
    with ledger.writing("pay") as chain:
        chain.append("release", "ana", f'"{SECRET * size}"')


def state(path):
    with Ledger(path).reading("pay") as chain:
        return len(chain.events()), chain.fault()


@contextmanager
def told(path, cause):
    with pytest.raises(BadInput, match=cause) as caught:
        yield
    assert str(caught.value).startswith(f"{path}: ")
    printed = "".join(traceback.format_exception(caught.value))
    assert SECRET not in printed
    assert "sqlalchemy" not in printed


@pytest.fixture
def path(tmp_path):
    append(Ledger(tmp_path / "ledger.sqlite"))
    return tmp_path / "ledger.sqlite"


@pytest.fixture
def small_disk(monkeypatch):
    """SQLite's own size limit, which fails a write just as a full disk does."""
    connect = sqlite3.connect

    def limited(*args, **options):
        connection = connect(*args, **options)
        connection.execute("PRAGMA max_page_count = 20")
        return connection

    monkeypatch.setattr(sqlite3, "connect", limited)


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: b"person,pay\n1,20\n" * 100,
        lambda raw: raw[: len(raw) // 2],
        lambda raw: raw[:8192] + b"\xff" * (len(raw) - 8192),
        lambda raw: raw.replace(b"CREATE TABLE events", b"CREATE \xff\xffBLE events"),
    ],
    ids=["another kind of file", "cut short", "overwritten", "garbled schema"],
)
def test_a_damaged_file_is_named_and_left_as_it_is(path, damage):
    path.write_bytes(damaged := damage(path.read_bytes()))
    with told(path, "damaged"):
        state(path)
    assert path.read_bytes() == damaged


def test_a_ledger_that_vanishes_while_open_is_not_started_afresh(path):
    ledger = Ledger(path)
    path.unlink()
    with told(path, "cannot be opened"):
        append(ledger)
    assert not path.exists()


def test_a_folder_in_place_of_the_file_and_a_file_in_place_of_the_folder_are_named(path):
    for wrong in (path.parent, path / "ledger.sqlite"):
        with told(wrong, "cannot be opened"):
            Ledger(wrong)


@pytest.mark.usefixtures("small_disk")
def test_a_full_disk_is_named_and_loses_nothing(path):
    with told(path, "the disk is full"):
        append(Ledger(path), size=100_000)
    assert state(path) == (1, None)


@pytest.mark.usefixtures("small_disk")
def test_a_caller_who_swallows_a_failure_cannot_commit_half_a_change(path):
    with told(path, "the disk is full"), Ledger(path).writing("pay") as chain:
        chain.append("release", "ana", "{}")
        for size in (1_000_000, 1):
            with pytest.raises(BadInput):
                chain.append("release", "ana", "1" * size)
    assert state(path) == (1, None)


@posix_only
def test_a_write_that_the_system_refuses_at_commit_loses_nothing(path):
    import resource

    ledger, before = Ledger(path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    try:
        with told(path, "the disk is full"):
            append(ledger, size=20_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    append(ledger)
    assert state(path) == (2, None)


@contextmanager
def bound_by_permissions(folder):
    """Root may write anywhere, so under root the folder's owner is an ordinary user for a while."""
    user = os.geteuid()
    ordinary = user or 65534
    for item in (folder, *folder.iterdir()):
        os.chown(item, ordinary, -1)
    os.seteuid(ordinary)
    try:
        yield
    finally:
        os.seteuid(user)


@posix_only
@pytest.mark.parametrize("name", ["ledger.sqlite", "new.sqlite"])
def test_a_read_only_folder_is_named(name):
    # An ordinary user cannot enter root's tmp_path.
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        append(Ledger(folder / "ledger.sqlite"))
        folder.chmod(0o500)
        with told(folder / name, "read-only"), bound_by_permissions(folder):
            append(Ledger(folder / name))


def test_a_writer_that_never_lets_go_is_reported(path, monkeypatch):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 0.05)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with told(path, "locked by another program"):
            append(Ledger(path))


def test_a_name_that_is_not_unicode_is_bad_input(path):
    with told(path, "not valid Unicode"), Ledger(path).reading("caf\udce9") as chain:
        chain.events()

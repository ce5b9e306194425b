import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from fivelock import Workspace
from fivelock.ledger import Ledger
from tests.cli.conftest import fivelock, home  # noqa: F401
from tests.ledger import postgres
from tests.workspace.conftest import lock_cache, new_folder, table  # noqa: F401
from tests.workspace.support import spec_of


@dataclass(frozen=True)
class Store:
    """A workspace's folder and its database, as someone sees them who goes round Fivelock."""

    folder: Path
    url: str | None

    def open(self):
        return Workspace(self.folder, actor="ada").dataset("staff")

    def ledger(self):
        return Ledger(self.folder / "ledger.sqlite", self.url)

    def connect(self):
        return psycopg.connect(self.url) if self.url else sqlite3.connect(self.folder / "ledger.sqlite")

    def edit(self, *statements):
        triggers = ["events_refuse ON events"] if self.url else ["events_refuse_update", "events_refuse_delete"]
        with closing(self.connect()) as connection:
            for statement in (*(f"DROP TRIGGER IF EXISTS {trigger}" for trigger in triggers), *statements):
                connection.execute(statement)
            connection.commit()

    def roll_back(self, head):
        """Leaves the database as an old copy of it would be: sound, and truly signed."""
        self.edit(
            f"DELETE FROM events WHERE dataset = 'staff' AND number > {head.number}",
            f"UPDATE heads SET number = {head.number}, hash = '{head.hash}', signature = '{head.signature}'"
            " WHERE dataset = 'staff'",
        )


@pytest.fixture(scope="session")
def server():
    with postgres.running() as started:
        yield started


@pytest.fixture
def use(request, monkeypatch):
    """Switches to SQLite, or to a new PostgreSQL database, and returns the URL."""

    def switch(database):
        url = request.getfixturevalue("server").new_database() if database == "postgresql" else None
        monkeypatch.setenv("FIVELOCK_DATABASE_URL", url or "")
        return url

    return switch


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.param


@pytest.fixture
def store(database, use, home, table):  # noqa: F811
    """Holds the dataset "staff", with a budget of ε 1."""
    url = use(database)
    Workspace(home, actor="ada").register(spec_of(table))
    return Store(home, url)

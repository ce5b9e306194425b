"""All that is particular to PostgreSQL. No message repeats any part of the URL, since a typo can move the password."""

from functools import cache
from importlib.util import find_spec

from sqlalchemy import Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from fivelock.ledger.database import DAMAGED, Database
from fivelock.spec.errors import BadInput

VARIABLE = "FIVELOCK_DATABASE_URL"
WAIT_SECONDS = 60.0
_CONNECT_SECONDS = 10
_LOCK = int.from_bytes(b"fivelock")

_UNREACHABLE = "cannot be reached. Check that PostgreSQL is running, and the URL's host, port and database."
_DENIED = "refused the user or the password. Check both; in a URL, write @ as %40."
_FAILING = "cannot be read or written: the database's disk may be full or failing. See PostgreSQL's log, and try again."
# By SQLSTATE, or by its class, which is its first two characters.
_CAUSES = {
    "22": "cannot hold this text. Remove any NUL character, and check that the database's encoding is UTF8.",
    "25006": "cannot be written, because the database is read-only. Name the primary server, not a replica.",
    "42501": "belongs to another database user, or this one may not create tables. Make it the database's owner.",
    "53100": "cannot be written, because the database's disk is full. Free some space and try again.",
    "53": "cannot be used, because PostgreSQL is short of memory or connections. Try again.",
    "54": "cannot hold a name or an event of this size. Shorten the name, or ask for fewer groups.",
    "55P03": "is locked by another program, which has not let go of it. Close that program and try again.",
    "58": _FAILING,
    "3F": "has no schema to live in. Create the one that the search path names.",
    "42": DAMAGED,
    "23": DAMAGED,
    "P0": DAMAGED,
    "XX000": _FAILING,  # Also what a file error with no code of its own gets.
    "XX": DAMAGED,
}


@cache
def _engine(address: str) -> Engine:
    try:
        url = make_url(address)
        valid = url.get_backend_name() in ("postgresql", "postgres") and "@" not in f"{url.host}{url.database}"
    except (ArgumentError, ValueError):
        valid = False
    if not valid:
        raise BadInput(
            f"{VARIABLE}: must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @ in the password "
            "written as %40. Unset it to use SQLite."
        )
    if find_spec("psycopg") is None:
        raise BadInput(
            f"{VARIABLE}: PostgreSQL needs its driver. In Fivelock's folder, type: pip install '.[postgres]'"
        )
    query = {"connect_timeout": str(_CONNECT_SECONDS), **url.query, "client_encoding": "utf8"}
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg", query=query), poolclass=NullPool, hide_parameters=True
        )
    except (ArgumentError, ValueError):
        raise BadInput(f"{VARIABLE}: has an option, after the ?, that cannot be used. Correct it.") from None


class Postgres(Database):
    def __init__(self, url: str) -> None:
        super().__init__(VARIABLE, _engine(url))

    def _begin(self, connection: Connection, *, write: bool) -> None:
        if not write:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            return
        connection.exec_driver_sql(
            # Any stricter level would fix the snapshot before the wait for the lock, and miss the last writer's charge.
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL lock_timeout = {round(WAIT_SECONDS * 1000)};"
            # A server that vanishes in mid-write must not hold the lock for the hours that TCP takes to notice.
            "SET LOCAL idle_in_transaction_session_timeout = '10min';"
            # An answer is shown after the commit, so the commit must be on disk. Stricter settings are kept.
            "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';"
            f"SELECT pg_advisory_xact_lock({_LOCK})"
        )

    def _cause(self, error: BaseException | None) -> str:
        if state := getattr(error, "sqlstate", None):
            return _CAUSES.get(state) or _CAUSES.get(state[:2], _UNREACHABLE)
        # The driver's own errors, and a refused connection, carry no code.
        if type(error).__name__ == "DataError":
            return _CAUSES["22"]
        return _DENIED if "authentication failed" in str(error) or "no password" in str(error) else _UNREACHABLE

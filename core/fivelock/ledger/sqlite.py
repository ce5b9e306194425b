"""All that is particular to SQLite: the file, its settings, its locking and the meaning of its errors."""

import os
import sqlite3
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import Connection, NullPool, create_engine

from fivelock.ledger.database import DAMAGED, Database

WAIT_SECONDS = 60.0

_CAUSES = {
    sqlite3.SQLITE_BUSY: "is locked by another program, which has not let go of it. Close that program and try again.",
    sqlite3.SQLITE_FULL: "cannot be written, because the disk is full. Free some space and try again.",
    sqlite3.SQLITE_IOERR: "cannot be read or written: the disk is full or failing. Check the disk and try again.",
    sqlite3.SQLITE_READONLY: "cannot be written, because it or its folder is read-only. Make both writable.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that it is a file, and that it and its folder are not read-only.",
    sqlite3.SQLITE_TOOBIG: "cannot hold an event of this size. Ask for fewer groups.",
}

# Closing any descriptor of a file drops all of the process's locks on it, so no thread may go on to connect while
# another still holds the descriptor that created it.
_creating = threading.Lock()


class Sqlite(Database):
    """A ledger's file, which is created empty if it is missing."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool, hide_parameters=True)
        super().__init__(str(self.path), engine)
        self._create()

    def _begin(self, connection: Connection, *, write: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def _cause(self, error: BaseException | None) -> str:
        return _CAUSES.get(_code(error), DAMAGED)

    def _create(self) -> None:
        # SQLite would make the file readable by all. It gives its side files the mode of the main one.
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _creating, suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            if self.path.is_file() and (mode := self.path.stat().st_mode) & 0o077:
                self.path.chmod(mode & 0o700)
        except OSError as error:
            raise self.problem(
                f"cannot be opened ({error.strerror}). Choose a folder of your own that has room and is not read-only."
            ) from None

    def _connect(self) -> sqlite3.Connection:
        # With mode=rw a ledger that has vanished is an error, not a fresh budget.
        address = f"file:{quote(os.fsencode(self.path), safe='')}?mode=rw"
        connection = sqlite3.connect(address, uri=True, timeout=WAIT_SECONDS, isolation_level=None)
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.
            _log_ahead(connection)
        except BaseException:
            connection.close()
            raise
        return connection


def _log_ahead(connection: sqlite3.Connection) -> None:
    """Use a write-ahead log, so that readers and the writer do not hold each other up."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            # When two connections switch a new file at once, SQLite fails one of them without waiting.
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


def _code(error: BaseException | None) -> int:
    """SQLite's primary result code, which is the low byte of the extended one."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF

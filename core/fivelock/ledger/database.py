"""What the ledger needs of a database."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from fivelock.spec.errors import BadInput

DAMAGED = "is damaged, or is not a Fivelock ledger. Restore it from a backup; a new ledger forgets what was spent."


class Damaged(BadInput):
    """The ledger cannot be read, and trying again will not help."""


class Database(ABC):
    def __init__(self, place: str, engine: Engine) -> None:
        """`place` opens every message. The engine keeps no pool, so that no connection crosses a thread or a fork."""
        self._place, self._engine = place, engine

    @abstractmethod
    def _begin(self, connection: Connection, *, write: bool) -> None:
        """A reader gets one snapshot. A writer shuts out all others first, so what it reads is still true at commit."""

    @abstractmethod
    def _cause(self, error: BaseException | None) -> str:
        """The driver's error, as the rest of a sentence that starts "the ledger"."""

    def problem(self, cause: str) -> BadInput:
        return (Damaged if cause == DAMAGED else BadInput)(f"{self._place}: the ledger {cause}")

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the database's errors into plain words. Their own text is dropped, as it can quote an event."""
        try:
            yield
        except DBAPIError as error:
            raise self.problem(self._cause(error.orig)) from None
        except UnicodeDecodeError:
            raise self.problem(DAMAGED) from None
        except UnicodeEncodeError:
            raise self.problem("cannot hold text that is not valid Unicode. Type the name or text again.") from None

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Connection]:
        """Commits on leaving, and rolls back on any exception, which passes through unchanged."""
        with self.explaining():
            connection = self._engine.connect()
        try:
            with self.explaining():
                self._begin(connection, write=write)
            yield connection
            with self.explaining():
                if write:
                    connection.commit()
        finally:
            with self.explaining():
                connection.close()

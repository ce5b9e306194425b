"""Reading and appending events, one transaction at a time."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Executable, func, insert, select, update

from fivelock.ledger.chain import START, Event, Head, end_fault, first_fault, following
from fivelock.ledger.schema import events, heads
from fivelock.ledger.signing import SignedHead, fingerprint, sign_head, workspace_key
from fivelock.ledger.sqlite import DAMAGED, Database
from fivelock.ledger.versioning import make_current, require_current
from fivelock.spec.errors import BadInput

_EVENTS = select(*(events.c[field.name] for field in fields(Event))).order_by(events.c.number)


class _Transaction:
    """Runs statements, and runs no more once one has failed.

    After a full disk the database may have rolled back by itself, so a caller who caught the error and went on would
    commit the second half of a change without the first.
    """

    def __init__(self, database: Database, connection: Connection) -> None:
        self.database = database
        self._connection = connection
        self._failure: BadInput | None = None

    def run(self, statement: Executable) -> Sequence[Sequence[object]]:
        self.require_sound()
        try:
            with self.database.explaining():
                result = self._connection.execute(statement)
                return result.all() if result.returns_rows else ()
        except BadInput as error:
            self._failure = error
            raise

    def require_sound(self) -> None:
        if self._failure:
            raise self._failure

    def datasets(self, kind: str) -> tuple[str, ...]:
        names = select(events.c.dataset).where(events.c.kind == kind).group_by(events.c.dataset)
        return tuple(str(name) for (name,) in self.run(names.order_by(func.min(events.c.id))))


class Chain:
    """One dataset's events, inside one transaction. Where no kinds are named, every kind is meant."""

    def __init__(self, transaction: _Transaction, dataset: str, *, writable: bool) -> None:
        self.dataset = dataset
        self._transaction = transaction
        self._writable = writable

    def events(self, *kinds: str, after: int = 0) -> tuple[Event, ...]:
        """The events numbered above `after`, oldest first."""
        return self._read(*self._matching(kinds), events.c.number > after)

    def latest(self, *kinds: str, key: str | None = None) -> Event | None:
        """The newest event of these kinds; with `key`, the newest that was appended under it."""
        tests = self._matching(kinds) + ([] if key is None else [events.c.key == key])
        # Given the bare column, SQLite would sooner walk the whole chain backwards than use the key's index.
        number = events.c.number if key is None else events.c.number + 0
        newest = select(func.max(number)).where(*tests).correlate(None).scalar_subquery()
        found = self._read(events.c.dataset == self.dataset, events.c.number == newest)
        return found[0] if found else None

    def head(self) -> Event | None:
        return self.latest()

    def datasets(self, kind: str) -> tuple[str, ...]:
        """As `Ledger.datasets`, inside this transaction."""
        return self._transaction.datasets(kind)

    def fault(self) -> str | None:
        """The first sign that the record was changed, in plain words. This reads and hashes every event."""
        chain = self.events()
        return first_fault(chain) or end_fault(chain[-1] if chain else None, self._stored_head())

    def append(self, kind: str, actor: str, body: str, key: str | None = None) -> Event:
        if not self._writable:
            raise RuntimeError("Only a chain from Ledger.writing can be appended to.")
        head = self._stored_head()
        # Moving the head on would wipe out the only sign of such a fault.
        if fault := end_fault(self.head(), head):
            raise self._transaction.database.problem(f'of "{self.dataset}" is broken. {fault} Restore a backup.')
        now = datetime.now(UTC).isoformat(timespec="seconds")
        event = following(head, dataset=self.dataset, kind=kind, at=now, actor=actor, body=body, key=key)
        self._transaction.run(insert(events).values(asdict(event)))
        move = update(heads).where(heads.c.dataset == self.dataset) if head.number else insert(heads)
        signer = workspace_key(self._transaction.database.path.parent)
        signed = sign_head(signer, self.dataset, event.number, event.hash)
        self._transaction.run(move.values(**asdict(signed), signer=fingerprint(signer.public_key())))
        return event

    def signed_head(self) -> SignedHead:
        query = select(heads.c.number, heads.c.hash, heads.c.signature).where(heads.c.dataset == self.dataset)
        match self._transaction.run(query):
            case []:
                return SignedHead(self.dataset, 0, START, "")
            case [(int(number), str(sealed), str(signature))]:
                return SignedHead(self.dataset, number, sealed, signature)
        raise self._transaction.database.problem(DAMAGED)

    def _matching(self, kinds: Sequence[str]) -> list[ColumnElement[bool]]:
        return [events.c.dataset == self.dataset, *([events.c.kind.in_(kinds)] if kinds else [])]

    def _read(self, *tests: ColumnElement[bool]) -> tuple[Event, ...]:
        return tuple(self._event(row) for row in self._transaction.run(_EVENTS.where(*tests)))

    def _event(self, row: Sequence[object]) -> Event:
        # SQLite lets any column hold any type, so a damaged row can hold anything.
        match row:
            case str(dataset), int(n), str(kind), str(at), str(actor), str(body), key, str(previous), str(sealed):
                if key is None or isinstance(key, str):
                    return Event(dataset, n, kind, at, actor, body, key, previous, sealed)
        raise self._transaction.database.problem(DAMAGED)

    def _stored_head(self) -> Head:
        match self._transaction.run(select(heads.c.number, heads.c.hash).where(heads.c.dataset == self.dataset)):
            case []:
                return Head()
            case [(int(number), str(sealed))]:
                return Head(number, sealed)
        raise self._transaction.database.problem(DAMAGED)


class Ledger:
    """Every dataset's chain, in one file that any number of threads and processes may share."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path)
        self._writers: set[int] = set()
        make_current(self._database)

    def datasets(self, kind: str) -> tuple[str, ...]:
        """The datasets that have an event of this kind, in the order of their first such event."""
        with self._transaction(write=False) as transaction:
            return transaction.datasets(kind)

    @contextmanager
    def reading(self, dataset: str) -> Iterator[Chain]:
        """The chain as it stood on entering, whatever is written meanwhile."""
        with self._transaction(write=False) as transaction:
            yield Chain(transaction, dataset, writable=False)

    @contextmanager
    def writing(self, dataset: str) -> Iterator[Chain]:
        """The chain, with every other writer shut out. All appends reach the disk on leaving; on an exception, none."""
        if (thread := threading.get_ident()) in self._writers:
            raise RuntimeError("This thread is already writing to the ledger, and would wait for itself.")
        self._writers.add(thread)
        try:
            with self._transaction(write=True) as transaction:
                yield Chain(transaction, dataset, writable=True)
        finally:
            self._writers.remove(thread)

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[_Transaction]:
        with self._database.transaction(write=write) as connection:
            require_current(self._database, connection)  # As the first read, this also fixes the snapshot.
            transaction = _Transaction(self._database, connection)
            yield transaction
            transaction.require_sound()

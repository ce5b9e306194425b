"""One dataset's chain, read as a state and written as typed events."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from fivelock.ledger import Chain, Event, Ledger
from fivelock.ledger.chain import digest
from fivelock.ledger.events import Body, decode, encode
from fivelock.ledger.signing import SignedHead
from fivelock.spec.errors import BadInput, Refused
from fivelock.spec.findings import Finding
from fivelock.workspace.state import State, after

ATTEMPTS = 5
"""How often a step starts again because another writer changed what it had checked."""


def broken(fault: str) -> Refused:
    message = f"The ledger has been altered, so what was spent is no longer known. {fault}"
    return Refused([Finding("budget.ledger_broken", "red", message, "Restore the workspace from a backup.")])


def unsettled(name: str) -> Refused:
    message = f'"{name}" kept changing while this ran. Nothing was charged.'
    return Refused([Finding("budget.kept_changing", "red", message, "Try again.")])


def _fold(state: State, events: Sequence[Event]) -> State:
    for event in events:
        body = decode(event.kind, event.body)
        # What cannot be read may be a charge, so it cannot be skipped. Under a fault nothing is released anyway.
        if body is None and not state.fault:
            raise BadInput(
                f'Event {event.number} of "{event.dataset}" was written by a newer Fivelock. Upgrade to open it.'
            )
        state = after(state, event, body)
    return state


def _continued(state: State, chain: Chain) -> State | None:
    """The state with the newer events folded in, or None where the chain does not simply carry on from it."""
    if state.fault or not state.records:
        return None
    last = state.records[-1].event
    events = chain.events(after=last.number - 1)
    if not events or events[0] != last:
        return None
    for event in events[1:]:
        if (event.number, event.previous, event.hash) != (last.number + 1, last.hash, digest(event)):
            return None
        last = event
    return _fold(state, events[1:])


class Page:
    """A writing transaction. `state` follows what is appended."""

    def __init__(self, chain: Chain, state: State, actor: str) -> None:
        self.state = state
        self._chain = chain
        self._actor = actor

    def append(self, body: Body, key: str | None = None) -> None:
        event = self._chain.append(body.kind, self._actor, encode(body), key)
        # Read back from its text, so that an event which could not be read again is never committed.
        if (stored := decode(event.kind, event.body)) is None:
            raise RuntimeError(f"A {event.kind} event cannot be stored as it is.")
        self.state = after(self.state, event, stored)

    def require_sound(self) -> None:
        if self.state.fault:
            raise broken(self.state.fault)


class Journal:
    """Remembers the last state, so that only newer events are read. States are immutable, so threads may share it."""

    def __init__(self, ledger: Ledger, name: str, actor: str) -> None:
        self.name = name
        self.actor = actor
        self._ledger = ledger
        self._last = State()

    def state(self, *, verify: bool = False) -> State:
        """With `verify`, the events that were already read are hashed again too."""
        with self._ledger.reading(self.name) as chain:
            state = self._read(chain, verify=verify)
        if state.fault and not state.registered:
            raise broken(state.fault)
        return state

    def signed_head(self) -> SignedHead:
        with self._ledger.reading(self.name) as chain:
            return chain.signed_head()

    @contextmanager
    def writing(self, *, verify: bool = True) -> Iterator[Page]:
        with self._ledger.writing(self.name) as chain:
            page = Page(chain, self._read(chain, verify=verify), self.actor)
            yield page
        self._last = page.state

    def _read(self, chain: Chain, *, verify: bool) -> State:
        state = _continued(self._last, chain)
        if state is None:
            state = _fold(State(fault=chain.fault()), chain.events())
        elif verify and (fault := chain.fault()):
            state = replace(state, fault=fault)
        self._last = state
        return state

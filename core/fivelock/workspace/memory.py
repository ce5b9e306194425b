"""Public facts that take a pass over the whole ledger, worked out once for each state."""

from collections.abc import Callable
from typing import TypeVar, cast

from fivelock.workspace.state import State

T = TypeVar("T")


def remembered(work: Callable[[State], T], state: State) -> T:
    """Every user shares the result, so it must be immutable and depend on the state alone. It goes with the state."""
    known = vars(state).setdefault("_remembered", {})
    if work not in known:
        known[work] = work(state)
    return cast(T, known[work])

"""Which other datasets hold many of the same unit ids. This is a fact about rows, so it asks only a steward of both.

Ids such as 1, 2, 3 overlap by chance, and other ids for the same people do not overlap at all: only a person can tell.
"""

from contextlib import suppress
from pathlib import Path

from fivelock.ledger.events import Registered
from fivelock.spec.errors import BadInput, Refused
from fivelock.tables.connection import connect, parquet
from fivelock.workspace import holdings
from fivelock.workspace.home import Home
from fivelock.workspace.journal import Journal

_FEWEST = 20
_LEAST_SHARE = 0.2
"""Of the dataset with fewer units."""


def _many_in_common(home: Home, one: Path, other: Path) -> bool:
    with home.scratch() as temp, connect(temp) as database:
        selects = []
        for side, holding in enumerate((one, other)):
            holdings.link(holding / holdings.ROWS, pinned := temp / f"{side}.parquet")
            selects.append(f"SELECT unit_text, {side} AS side FROM {parquet(pinned)}")
        ((common, smaller),) = database.sql(
            "SELECT count(*) FILTER (low < high), least(count(*) FILTER (low = 0), count(*) FILTER (high = 1)) FROM ("
            f"SELECT min(side) AS low, max(side) AS high FROM ({' UNION ALL '.join(selects)}) GROUP BY unit_text)"
        ).fetchall()
    return bool(common >= max(_FEWEST, _LEAST_SHARE * smaller))


def _overlap(home: Home, one: Path, other: Path) -> bool:
    """A holding's rows never change, so the verdict is kept with it, and erased with it."""
    many, few = (one / f"{word}-{other.name}" for word in ("overlaps", "apart"))
    if many.exists() or few.exists():
        return many.exists()
    found = _many_in_common(home, one, other)
    with suppress(OSError):
        (many if found else few).touch(mode=0o600)
    return found


def unanswered(home: Home, journal: Journal) -> tuple[str, ...]:
    own = journal.state().terms
    if own.deleted or own.spark or own.declared.dataset.unit is None:
        return ()
    found, rows = [], holdings.holding_of(home, own)
    for name in journal.datasets(Registered.kind):
        if name in (journal.name, *own.partners, *own.apart):
            continue
        # Whoever uploads chooses the ids, so the verdict would tell them whether any one person is in the other table.
        if "steward" not in journal.of(name).roles():
            continue
        # Another dataset's lost rows or broken ledger are for its own steward to hear of.
        with suppress(BadInput, Refused):
            terms = journal.of(name).state().terms
            comparable = not terms.deleted and not terms.spark and terms.declared.dataset.unit is not None
            if comparable and _overlap(home, rows, holdings.holding_of(home, terms)):
                found.append(name)
    return tuple(found)

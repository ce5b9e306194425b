"""The rows of a dataset's next version, and the periods that it opens. A spec and an update both come through here."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fivelock.spec.dataset import Spec
from fivelock.spec.errors import BadInput, Refused
from fivelock.spec.findings import Finding
from fivelock.spec.reading import ReadSettings
from fivelock.spec.updates import Wish
from fivelock.spec.wall import Confidential
from fivelock.tables import Table
from fivelock.tables.joining import join
from fivelock.workspace.journal import Journal
from fivelock.workspace.looks import record_look
from fivelock.workspace.retention import trimmed
from fivelock.workspace.staging import Progress
from fivelock.workspace.terms import Terms

if TYPE_CHECKING:
    from fivelock.diagnostics.changes import Changes, Comparison

LOOK = "how a file differs from the stored table"
"""The same words whatever is found, and whether or not a version follows."""


class Held(Refused):
    """A new version waits for its steward. An error's text reaches logs, so the causes are in `changes` alone."""

    def __init__(self, changes: Confidential[Changes], fix: str) -> None:
        message = "The new data differs from the table in ways that are not accepted, so the table stays as it was."
        super().__init__([Finding("data.update_held", "red", message, fix)])
        self.changes = changes

    def __reduce__(self) -> tuple[type[Refused], tuple[tuple[Finding, ...]]]:
        return Refused, (self.findings,)


@dataclass(frozen=True)
class Step:
    table: Table
    opened: tuple[str, ...] = ()
    """Or reopened."""
    erased: tuple[str, ...] = ()


def live_periods(terms: Terms | None, declared: Spec) -> set[str]:
    """The open periods that still have their rows, and that these declarations still divide the table into."""
    if terms is None or terms.declared.budget.period != declared.budget.period:
        return set()
    return {*terms.periods} - terms.erased


def afresh(table: Table, declared: Spec, terms: Terms | None, folder: Path) -> Step:
    """A table with no earlier rows to respect: the first, the first after a deletion, or one newly given periods."""
    if (rule := declared.budget.period) is None:
        return Step(table)
    from fivelock.diagnostics.calendar import opened_by

    if not (found := opened_by(table, declared)):
        raise BadInput(
            f"columns.{rule.column}: no row has a date within its declared dates, so no {rule.every} would open. "
            "Check dates, and how the file writes them."
        )
    opened = tuple(sorted({*found} - {*declared.dataset.retention.expired(found)}))
    lost = tuple(sorted(live_periods(terms, declared) - {*opened}))
    gone = {*lost, *(terms.erased if terms else ())} - {*opened}
    kept = trimmed(table, declared, opened, gone, folder)
    if terms and terms.declared.budget.period != rule:
        # These rows have been in the workspace, so those that retention takes at once are erased on record.
        return Step(kept, found, declared.dataset.retention.expired(found))
    return Step(kept, opened, lost)


def retained(table: Table, declared: Spec, terms: Terms, folder: Path) -> Step:
    """The same version, under a retention setting that may have changed."""
    live = live_periods(terms, declared)
    expired = declared.dataset.retention.expired(live)
    return Step(trimmed(table, declared, live - {*expired}, expired, folder), erased=expired)


def stated(declared: Spec, stored: Table, read: ReadSettings) -> ReadSettings:
    """What a steward has said of a later file that is not among the stored settings."""
    kept = dict(stored.settings)
    later = {name: value for name, value in declared.dataset.read if value not in (None, kept[name])}
    return ReadSettings.parse({**later, **read.model_dump(exclude_none=True)})


def compared(
    journal: Journal, terms: Terms, stored: Table, file: Table, wish: Wish, temp: Path, *, relaid: bool = False
) -> Comparison:
    """`terms` hold the declarations that the new version would have. The look is on record before there is a result."""
    from fivelock.diagnostics.changes import Basis, compare

    record_look(journal, LOOK)
    basis = Basis(stored, terms.declared, terms.policy, terms.periods, terms.erased)
    return compare(basis, file, wish.replace(read=stated(terms.declared, stored, wish.read)), temp, relaid=relaid)


def joined(comparison: Comparison, stored: Table, folder: Path, progress: Progress | None) -> Step | None:
    """None where the file adds nothing. The settings stay the stored ones, so the ledger tells nothing of the file."""
    if not comparison.pieces:
        return None
    table = join(comparison.pieces, comparison.readings, stored.settings, folder, progress)
    return Step(table, comparison.opened, comparison.erased)

"""What a new holding keeps of old rows.

A superseded version lies inside the holding in force. So it is erased as everything else is: a holding without it
takes that one's place, in the same transaction as the event.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from fivelock.spec.dataset import Spec
from fivelock.spec.errors import BadInput
from fivelock.tables import Table, open_table, scratch
from fivelock.tables.joining import Piece, join
from fivelock.tables.table import CELLS, DESCRIPTION
from fivelock.workspace.holdings import link

_FILES = (CELLS, DESCRIPTION)


def carried(new: Spec, old: Spec) -> Spec:
    """The new declarations, with each part of the retention setting that they do not name left as it is."""
    given, kept = new.dataset.retention, old.dataset.retention
    if new.budget.period is None:
        kept = kept.replace(periods=None)
    kept = kept.replace(**{name: getattr(given, name) for name in given.model_fields_set})
    return new.replace(dataset=new.dataset.replace(retention=kept))


def kept_versions(holding: Path) -> tuple[int, ...]:
    found = (re.match(r"version-(\d+)-", path.name) for path in holding.glob(f"version-*-{CELLS}"))
    return tuple(sorted(int(match[1]) for match in found if match))


def open_version(holding: Path, version: int, folder: Path) -> Table:
    folder.mkdir(mode=0o700)
    for name in _FILES:
        link(holding / f"version-{version}-{name}", folder / name)
    return open_table(folder)


def trimmed(table: Table, declared: Spec, live: Collection[str], gone: Collection[str], folder: Path) -> Table:
    """The table without the rows that have expired; the same table where none has."""
    if declared.budget.period is None or not (gone or declared.dataset.retention.periods):
        return table
    from fivelock.diagnostics.arrivals import staying
    from fivelock.diagnostics.calendar import calendar_of

    if (keep := staying(calendar_of(table, declared), live, declared, gone)).all():
        return table
    return join([Piece(table, keep)], [table.reading(name) for name in table.columns], table.settings, folder)


def carry_over(
    held: Path | None, superseded: int | None, draft: Path, declared: Spec, live: Collection[str], gone: Collection[str]
) -> None:
    """Give the draft the versions that are to be kept. `superseded` is the held table's, if the draft is a new one."""
    for path in draft.glob("version-*"):
        path.unlink()
    if held is None or not (most := declared.dataset.retention.versions):
        return
    for version in [*kept_versions(held), *filter(None, [superseded])][-most:]:
        # A version with no row left, or with none that can be dated any more, is not kept.
        with scratch(draft.parent) as temp, suppress(BadInput):
            table = open_table(held) if version == superseded else open_version(held, version, temp / "whole")
            table = trimmed(table, declared, live, gone, temp / "trimmed")
            for name in _FILES:
                link(table.folder / name, draft / f"version-{version}-{name}")

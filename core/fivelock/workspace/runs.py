"""A spec's run as a pipeline makes it: one document for its answers, and the same answers for a retry."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fivelock.ledger.files import replace_file
from fivelock.privacy.accounting import Cost
from fivelock.spec.dataset import Spec
from fivelock.workspace.claims import Receipt
from fivelock.workspace.dataset import Dataset
from fivelock.workspace.release import Release
from fivelock.workspace.staging import Progress
from fivelock.workspace.workspace import Workspace


@dataclass(frozen=True)
class Run:
    dataset: Dataset
    releases: tuple[Release, ...]
    receipts: tuple[Receipt, ...]

    @property
    def periods(self) -> list[str | None]:
        return [*(each.query.period for each in self.releases), *(each.claim.period for each in self.receipts)]

    def to_json(self) -> dict[str, object]:
        recorded = {"recorded": [each.to_json() for each in self.receipts]} if self.receipts else {}
        releases = [each.to_json() for each in self.releases]
        balance = self.dataset.balance(max(filter(None, self.periods), default=None))
        return {"releases": releases, **recorded, "budget": balance.to_json()}


def run_once(
    workspace: Workspace,
    spec: Spec,
    run_id: str | None,
    *,
    share: float | None = None,
    overrides: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> Run:
    """As `Workspace.run`, which replays while the data is the same. A `run_id` replays even after it has changed."""
    name = spec.dataset.name
    known = workspace.dataset(name) if name in workspace.names() else None
    earlier = {receipt.id for receipt in known.receipts()} if known else set()
    note = _note(workspace, spec, share, run_id) if run_id else None
    releases = _remembered(known, spec, note) if known and note else None
    if releases is None:
        releases = workspace.run(spec, share=share, overrides=overrides, progress=progress)
        if note:
            _remember(note, releases)
    dataset = workspace.dataset(name)
    by_reference = {receipt.claim.reference: receipt for receipt in dataset.receipts()}
    receipts = [by_reference[claim.reference] for claim in spec.claims]
    return Run(dataset, releases, tuple(each.again() if each.id in earlier else each for each in receipts))


def _note(workspace: Workspace, spec: Spec, share: float | None, run_id: str) -> Path:
    source = str(spec.dataset.source) if isinstance(spec.dataset.source, str | Path) else None
    asked = json.dumps([run_id, share, source, spec.model_dump(mode="json", exclude_defaults=True)], sort_keys=True)
    return workspace.folder / "runs" / hashlib.sha256(asked.encode()).hexdigest()


def _remember(note: Path, releases: tuple[Release, ...]) -> None:
    try:
        note.parent.mkdir(mode=0o700, exist_ok=True)
        replace_file(note, json.dumps([release.id for release in releases]).encode())
    except OSError:
        pass  # The answers are paid for, and must not be lost with the note. The ledger still replays them.


def _remembered(dataset: Dataset, spec: Spec, note: Path) -> tuple[Release, ...] | None:
    """The note holds ids alone, so whatever becomes of it, only paid answers of a sound ledger are given."""
    dataset.require("steward")
    stored = {release.id: release for release in dataset.releases()}
    try:
        pairs = list(zip(spec.queries, [stored[id] for id in json.loads(note.read_bytes())], strict=True))
    except (OSError, ValueError, KeyError, TypeError):
        return None
    on_record = {receipt.claim.reference for receipt in dataset.receipts()}
    if dataset.fault() or any(claim.reference not in on_record for claim in spec.claims):
        return None
    free = dataset.context.account.figures(Cost())
    return tuple(replace(release, name=query.title, replayed=True, cost=free, share=0.0) for query, release in pairs)

"""A folder of datasets, and what can be done with a whole spec."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fivelock.ledger.events import Registered
from fivelock.locks import Check
from fivelock.spec.dataset import Spec
from fivelock.spec.errors import BadInput, nearest
from fivelock.spec.files import load_spec
from fivelock.spec.reading import ReadSettings
from fivelock.workspace.amending import statement
from fivelock.workspace.dataset import Dataset
from fivelock.workspace.gate import release_all, require_passing
from fivelock.workspace.holdings import open_ledger
from fivelock.workspace.home import Home, system_user
from fivelock.workspace.journal import ATTEMPTS, Journal, unsettled
from fivelock.workspace.registration import Offer, Proposal, Registrar, remember_look
from fivelock.workspace.release import Release
from fivelock.workspace.review import Reviewed, costed, review
from fivelock.workspace.staging import Progress, Staged
from fivelock.workspace.steward import Examination, Steward, examine, overridden


class Workspace:
    """`folder`, else `$FIVELOCK_HOME`, else the user's data folder. Threads and processes may share one."""

    def __init__(self, folder: str | Path | None = None, *, actor: str | None = None) -> None:
        self._home = Home(folder)
        self._actor = statement(actor or system_user(), "actor")
        self._ledger = open_ledger(self._home)
        self._journals: dict[str, Journal] = {}

    def __repr__(self) -> str:
        return f"Workspace({str(self.folder)!r})"

    @property
    def folder(self) -> Path:
        return self._home.folder

    def names(self) -> tuple[str, ...]:
        """The registered datasets, oldest first."""
        return self._ledger.datasets(Registered.kind)

    def dataset(self, name: str) -> Dataset:
        if self._journal(name).state().registered is None:
            raise BadInput(f'{self.folder}: has no dataset "{name}". {nearest(name, self.names())}')
        journal = self._journal(name)
        return Dataset(self._home, journal, Steward(self._home, journal, self._registrar(name)))

    def register(
        self, spec: Spec, *, staged: Staged | None = None, progress: Progress | None = None, reason: str | None = None
    ) -> Dataset:
        """Make the dataset, or bring it up to date with the spec. Another unit or budget needs a reason."""
        self._registrar(spec.dataset.name).register(Offer(spec, staged, reason, progress))
        return self.dataset(spec.dataset.name)

    def check(self, spec: Spec, *, share: float | None = None, progress: Progress | None = None) -> tuple[Check, ...]:
        """The five locks for each query, as `run` would find them. This spends nothing and fixes nothing."""
        with self._registrar(spec.dataset.name).proposing(Offer(spec, progress=progress)) as proposal:
            return tuple(each.check for each in self._review(proposal, spec, share))

    def examine(self, spec: Spec, *, share: float | None = None, progress: Progress | None = None) -> Examination:
        """For a steward: `check`, and the confidential findings. The look is recorded, even before registration."""
        name = spec.dataset.name
        with self._registrar(name).proposing(Offer(spec, progress=progress)) as proposal:
            checks = [each.check for each in self._review(proposal, spec, share)]
            return examine(self._home, self._journal(name), proposal, checks)

    def run(
        self,
        spec: Spec,
        *,
        share: float | None = None,
        overrides: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> tuple[Release, ...]:
        """Register the spec and release all its queries. Where a lock is red, nothing is registered or changed.

        `share` of the budget is split among the queries that have no cost. `overrides` gives a steward's reason for
        each policy finding that is to be overridden.
        """
        journal, registrar = self._journal(spec.dataset.name), self._registrar(spec.dataset.name)
        wanted = [overridden(code, reason) for code, reason in (overrides or {}).items()]
        for _ in range(ATTEMPTS):
            with registrar.proposing(Offer(spec, progress=progress)) as proposal:
                new = [each for each in wanted if proposal.state.terms.overrides.get(each.code) != each.reason]
                proposal = replace(proposal, bodies=(*proposal.bodies, *new))
                reviews = self._review(proposal, spec, share)
                require_passing(journal, reviews)
                if not registrar.commit(proposal):
                    continue
            if progress:
                progress("Answering", 1.0)
            return release_all(self._home, journal, [each.ask for each in reviews])
        raise unsettled(journal.name)

    def open_demo(self) -> Dataset:
        """The RAND Health Insurance Experiment, registered on first use."""
        from fivelock_data import DEMO_SPEC

        spec = load_spec(DEMO_SPEC)
        return self.dataset(spec.dataset.name) if spec.dataset.name in self.names() else self.register(spec)

    def stage(
        self, source: object, name: str, settings: ReadSettings | None = None, progress: Progress | None = None
    ) -> Staged:
        """For a steward: read a path, binary stream, DataFrame or URL into scratch. `name` is an upload's file name."""
        return Staged(self._home, source, name, settings or ReadSettings(), progress)

    def note_look(self, staged: Staged) -> None:
        """Have a steward's look at a table recorded in the ledger of whichever dataset it later becomes."""
        remember_look(self._home, staged.table)

    def _review(self, proposal: Proposal, spec: Spec, share: float | None) -> tuple[Reviewed, ...]:
        state, cache = proposal.state, self._home.cache
        return review(state, costed(state, spec.queries, share, cache), cache)

    def _journal(self, name: str) -> Journal:
        return self._journals.setdefault(name, Journal(self._ledger, name, self._actor))

    def _registrar(self, name: str) -> Registrar:
        return Registrar(self._home, self._ledger, self._journal(name))

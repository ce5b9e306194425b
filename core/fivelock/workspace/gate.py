"""The only way to a release: replay, the locks, the noise, then one transaction. Nothing is shown before it is paid.

An answer that cannot be committed is dropped unseen, for a reason that is public, so dropping it reveals nothing.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from fivelock import locks
from fivelock.engine import DuckSource
from fivelock.ledger.events import Refusal, Released
from fivelock.privacy.accounting import Cost
from fivelock.privacy.answer import Answer
from fivelock.privacy.noise import ExactSampler
from fivelock.privacy.plan import Plan
from fivelock.privacy.run import run
from fivelock.spec.errors import Refused
from fivelock.spec.findings import Light
from fivelock.workspace import holdings
from fivelock.workspace.home import Home
from fivelock.workspace.journal import ATTEMPTS, Journal, unsettled
from fivelock.workspace.release import Release, release_of
from fivelock.workspace.review import Ask, Reviewed, review
from fivelock.workspace.state import State


@dataclass(frozen=True)
class _Unpaid:
    reviewed: Reviewed
    plan: Plan
    answer: Answer
    lights: tuple[Light, ...]


def require_passing(journal: Journal, reviews: Sequence[Reviewed]) -> None:
    """Raise `Refused` if any query is, and put that on record where there is a sound ledger to hold it."""
    if not (refused := [each for each in reviews if each.check.refusals]):
        return
    with journal.writing() as page:
        if page.state.registered and not page.state.fault:
            for each in refused:
                page.append(Refusal(each.ask.query, each.check.refusals))
    findings = [finding for each in refused for finding in each.check.refusals]
    error = Refused(finding for index, finding in enumerate(findings) if finding not in findings[:index])
    for each in refused:
        error.add_note(f"Refused: {each.ask.query.title}")
    raise error


def release_all(home: Home, journal: Journal, asks: Sequence[Ask]) -> tuple[Release, ...]:
    missing = None
    for _ in range(ATTEMPTS):
        state = journal.state()
        reviews = review(state, asks, home.cache)
        require_passing(journal, reviews)
        paid: set[str | None] = set()
        if fresh := [each for each in reviews if not each.check.replay]:
            try:
                unpaid = _measure(home, state, fresh)
            except holdings.Gone:
                if missing == state.terms.holding:
                    raise holdings.lost(journal.name) from None
                missing = state.terms.holding
                continue
            if (outcome := _pay(journal, state, unpaid)) is None:
                continue
            state, paid = outcome
        releases = []
        for each in reviews:
            releases.append(release_of(state.replays[each.key], None if each.key in paid else each.ask.query))
            paid.discard(each.key)
        return tuple(releases)
    raise unsettled(journal.name)


def _measure(home: Home, state: State, fresh: Sequence[Reviewed]) -> list[_Unpaid]:
    context, unpaid = state.context, []
    holding = holdings.folder_of(home, context.about.name) / state.terms.holding
    with home.scratch() as temp, DuckSource(holdings.pin(holding, temp) / holdings.ROWS, context.columns, temp) as rows:
        for each in fresh:
            if (plan := each.check.plan) is None or each.key is None:
                raise RuntimeError("The locks passed a query that has no plan.")
            answer = run(plan, each.ask.query, context, rows, ExactSampler())
            unpaid.append(_Unpaid(each, plan, answer, locks.after_release(each.check, answer, context)))
    return unpaid


def _pay(journal: Journal, checked: State, unpaid: Sequence[_Unpaid]) -> tuple[State, set[str | None]] | None:
    """The new state and the keys that were charged; None, with no charge, where the locks must look again."""
    with journal.writing() as page:
        due = [each for each in unpaid if each.reviewed.key not in page.state.replays]
        total = sum((each.plan.cost for each in due), Cost())
        if page.state.fault or page.state.edition != checked.edition or not page.state.balance.covers(total):
            return None
        for each in due:
            released = Released(
                id=secrets.token_hex(6),
                query=each.reviewed.ask.query,
                version=checked.terms.version,
                plan=each.plan,
                answer=each.answer,
                lights=each.lights,
                explanation=each.reviewed.check.explanation,
                cost=each.plan.cost,
                spent=page.state.spent + each.plan.cost,
                planned=each.reviewed.ask.planned,
            )
            page.append(released, each.reviewed.key)
    return page.state, {each.reviewed.key for each in due}

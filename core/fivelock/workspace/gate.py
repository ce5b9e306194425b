"""The only way to a release: replay, the locks, the noise, then one transaction. Nothing is shown before it is paid.

An answer that cannot be committed is dropped unseen, for a reason that is public, so dropping it reveals nothing.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from fivelock import locks
from fivelock.engine.choice import open_source
from fivelock.ledger.events import Refusal, Released, SharedCharge
from fivelock.privacy.answer import Answer
from fivelock.privacy.noise import ExactSampler
from fivelock.privacy.plan import Plan
from fivelock.privacy.run import run
from fivelock.spec.claims import Claim
from fivelock.spec.errors import Refused
from fivelock.spec.findings import Light
from fivelock.workspace import holdings, recording
from fivelock.workspace.claims import Claims
from fivelock.workspace.collector import collector_paused
from fivelock.workspace.estimates import with_estimates
from fivelock.workspace.home import Home
from fivelock.workspace.journal import ATTEMPTS, Journal, unsettled
from fivelock.workspace.periods import within_lifetime
from fivelock.workspace.position import Position, position_in, position_of
from fivelock.workspace.release import Release, release_of
from fivelock.workspace.remote import pinned_rows
from fivelock.workspace.requests import approval_of, for_queries, is_usable
from fivelock.workspace.review import Ask, Reviewed, review
from fivelock.workspace.standing_approvals import covering, still_covers
from fivelock.workspace.state import State


@dataclass(frozen=True)
class _Unpaid:
    reviewed: Reviewed
    plan: Plan
    answer: Answer
    lights: tuple[Light, ...]

    @property
    def period(self) -> str | None:
        return self.reviewed.ask.query.period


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


@collector_paused()
def release_all(
    home: Home, journal: Journal, asks: Sequence[Ask], analysis: str | None = None, claims: Sequence[Claim] = ()
) -> tuple[Release, ...]:
    """Where this reruns a saved `analysis`, its standing approval may take the place of a request.

    The `claims` are recorded with the answers, or not at all.
    """
    missing = None
    for _ in range(ATTEMPTS):
        state = journal.state(verify=True)  # A replay writes nothing, so nothing later would check the chain.
        claimed = recording.passing(journal, position_of(journal, state), claims)
        reviews = review(claimed.after, asks, home.cache)
        require_passing(journal, reviews)
        paid: set[str | None] = set()
        if fresh := [each for each in reviews if not each.check.replay]:
            waits = fresh[0].check.approval
            under = covering(state, journal.access, analysis, [each.check for each in fresh]) if waits else None
            if claimed.due:
                approval = recording.approval_for(journal, claimed, fresh)
            elif waits and not under:
                approval = approval_of(journal, for_queries(journal, state.terms, fresh))
            else:
                approval = None
            try:
                unpaid = _measure(home, state, fresh)
            except holdings.Gone:
                if missing == state.terms.holding:
                    raise holdings.lost(journal.name) from None
                missing = state.terms.holding
                continue
            if (outcome := _pay(journal, claimed, unpaid, approval, under)) is None:
                continue
            state, paid = outcome
        elif claimed.due:
            recording.record_all(journal, claims)
        state = with_estimates(journal, state, [each.key for each in reviews])
        releases = []
        for each in reviews:
            releases.append(release_of(state.replays[each.key], None if each.key in paid else each.ask.query))
            paid.discard(each.key)
        return tuple(releases)
    raise unsettled(journal.name)


def _measure(home: Home, state: State, fresh: Sequence[Reviewed]) -> list[_Unpaid]:
    context, unpaid = state.context, []
    holding = holdings.folder_of(home, context.about.name) / state.terms.holding
    with (
        home.scratch() as temp,
        pinned_rows(home, state.terms, holdings.pin(holding, temp)) as pinned,
        open_source(pinned, context.columns, temp) as rows,
    ):
        for each in fresh:
            if (plan := each.check.plan) is None or each.key is None:
                raise RuntimeError("The locks passed a query that has no plan.")
            answer = run(plan, each.ask.query, context, rows, ExactSampler())
            unpaid.append(_Unpaid(each, plan, answer, locks.after_release(each.check, answer, context)))
    return unpaid


def _paying_parts(position: Position, due: Sequence[_Unpaid]) -> list[str | None] | None:
    """The allocation that each is drawn from; None where any is not covered."""
    all_books = {period: position.within(period).books for period in {each.period for each in due}}
    parts = []
    for period, cost in ((each.period, each.plan.cost) for each in due):
        books = all_books[period]
        if not (able := [each.part for each in books.allowances(position.known_as) if cost.within(each.left)]):
            return None
        all_books[period] = books.after(able[0], cost)
        parts.append(able[0])
    return parts


def _ambers(state: State, due: Sequence[_Unpaid]) -> list[object]:
    """What other people's releases can change, and a light can turn amber on."""
    periods = list(dict.fromkeys(each.period for each in due))
    return [{*filter(None, [*state.charges, *periods])}, *map(state.bias_in, periods)]


def _pay(
    journal: Journal, claimed: Claims, unpaid: Sequence[_Unpaid], approval: str | None, under: str | None
) -> tuple[State, set[str | None]] | None:
    """The new state and the keys that were charged; None, with no charge, where the locks must look again."""
    with journal.writing() as page:
        if (again := claimed.reviewed_again(position_in(page))) is None:
            return None
        checked, state, position = claimed.after.state, again.after.state, again.after
        due = [each for each in unpaid if each.reviewed.key not in state.replays]
        # The edition covers the policy, a freeze, a deletion and the parts. A verdict on bias can turn a light amber.
        if position.fault or state.edition != checked.edition or not is_usable(state, approval):
            return None
        if state.terms.policy.approve_amber and _ambers(state, due) != _ambers(checked, due):
            return None
        if due and not within_lifetime(state, [each.period for each in due]):
            return None
        if under and not still_covers(state, page.access, under, [each.reviewed.check for each in due]):
            return None
        if (parts := _paying_parts(position, due)) is None:
            return None
        recording.write(page, again, approval)
        partners = [page.beside(name) for name in state.terms.partners]
        for each, part in zip(due, parts, strict=True):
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
                approval=approval,
                part=part,
                standing_approval=under,
            )
            page.append(released, each.reviewed.key)
            for partner in partners:
                partner.append(SharedCharge(journal.name, released.id, released.cost))
    return page.state, {each.reviewed.key for each in due}

"""The way from a claim to a charge: the locks, any approval, then one transaction."""

from collections.abc import Sequence
from dataclasses import replace

from fivelock.governance.approvals import reasons
from fivelock.ledger.events import AskedClaim, SharedCharge
from fivelock.spec.claims import Claim
from fivelock.spec.errors import BadInput
from fivelock.workspace.claims import Claims, Receipt, claim_mark, on_record, receipts, review_claims
from fivelock.workspace.journal import ATTEMPTS, Journal, Page, unsettled
from fivelock.workspace.position import position_in, position_of
from fivelock.workspace.refusing import require_claims_passing
from fivelock.workspace.requests import approval_of, for_queries, is_usable
from fivelock.workspace.review import Reviewed


def approval_for(journal: Journal, claims: Claims, queries: Sequence[Reviewed] = ()) -> str | None:
    """One request covers the claims and the new queries that go with them. Raises `Pending` while it waits."""
    terms = claims.after.state.terms
    if not (why := reasons([*claims.fresh, *(each.check for each in queries)], terms.policy, terms.account)):
        return None
    asked = tuple(AskedClaim(check.claim, check.cost, check.lights, check.explanation) for check in claims.fresh)
    request = for_queries(journal, terms, queries)
    marks = (*request.marks, *(claim_mark(each, terms) for each in asked))
    return approval_of(journal, replace(request, marks=marks, reasons=why, claims=asked))


def write(page: Page, claims: Claims, approval: str | None) -> None:
    """`claims` must have been reviewed in this very transaction."""
    if not claims.due:
        return
    partners = [page.beside(name) for name in page.state.terms.partners]
    for body in claims.due:
        page.append(replace(body, approval=approval))
        for partner in partners:
            partner.append(SharedCharge(page.state.terms.declared.dataset.name, body.id, body.cost))


def record_all(journal: Journal, claims: Sequence[Claim]) -> tuple[Receipt, ...]:
    """All of them, or none."""
    for _ in range(ATTEMPTS):
        state = journal.state(verify=True)
        checked = review_claims(position_of(journal, state), claims)
        require_claims_passing(journal, checked)
        reviewed: Claims | None = checked
        if checked.due:
            approval = approval_for(journal, checked)
            with journal.writing() as page:
                unchanged = page.state.edition == state.edition and is_usable(page.state, approval)
                reviewed = checked.reviewed_again(position_in(page)) if unchanged else None
                if reviewed:
                    write(page, reviewed, approval)
            state = page.state
        if reviewed:
            by_id, new = {each.id: each for each in receipts(state)}, iter(reviewed.due)
            earlier = [on_record(state, check.claim) if check.replay else None for check in reviewed.checks]
            return tuple(by_id[body.id].again() if body else by_id[next(new).id] for body in earlier)
    raise unsettled(journal.name)


def collectable(asked: Sequence[AskedClaim]) -> list[Claim]:
    if any(each.claim.ahead for each in asked):
        raise BadInput("This request came from a program, which is charged when it runs. Run it again.")
    return [each.claim for each in asked]

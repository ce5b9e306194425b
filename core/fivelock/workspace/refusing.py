"""A refusal, on record. What it says comes from the locks, and so is public."""

from collections.abc import Sequence

from fivelock.ledger.events import ClaimRefused, Refusal
from fivelock.spec.errors import Refused
from fivelock.workspace.claims import Claims
from fivelock.workspace.journal import Journal
from fivelock.workspace.review import Reviewed


def require_passing(journal: Journal, reviews: Sequence[Reviewed]) -> None:
    """Raise `Refused` if any query is."""
    _refuse(journal, [Refusal(each.ask.query, each.check.refusals) for each in reviews if each.check.refusals])


def require_claims_passing(journal: Journal, claims: Claims) -> None:
    """Raise `Refused` if any claim is. The record matters here, since the release may have been made all the same."""
    _refuse(journal, [ClaimRefused(check.claim, check.refusals) for check in claims.checks if check.refusals])


def _refuse(journal: Journal, refusals: Sequence[Refusal | ClaimRefused]) -> None:
    if not refusals:
        return
    with journal.writing() as page:
        if page.state.registered and not page.state.fault:
            for refusal in refusals:
                page.append(refusal)
    findings = [finding for refusal in refusals for finding in refusal.findings]
    error = Refused(finding for index, finding in enumerate(findings) if finding not in findings[:index])
    for refusal in refusals:
        error.add_note(f"Refused: {(refusal.query if isinstance(refusal, Refusal) else refusal.claim).title}")
    raise error

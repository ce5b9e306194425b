"""What only an officer may do. An officer sees public facts alone."""

from fivelock.ledger.events import Approved, Frozen, Rejected, Unfrozen
from fivelock.spec.errors import Refused
from fivelock.spec.findings import Finding
from fivelock.workspace.amending import statement
from fivelock.workspace.journal import Journal
from fivelock.workspace.requests import Status, case_named, status_of


def _refused(code: str, message: str, fix: str) -> Refused:
    return Refused([Finding(code, "red", message, fix)])


def _closed(request: str, status: Status) -> Refused:
    words = {"lapsed": "has lapsed: its plan or its data is no longer what was asked for"}
    message = f"Request {request} {words.get(status, f'is already {status}')}."
    return _refused("approval.closed", message, "There is nothing to decide.")


class Officer:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal.needing("officer")

    def approve(self, request: str, comment: str, *, alone: bool = False) -> None:
        """Let its asker have that exact plan, on that version of the data, once.

        Nobody approves their own request. A laptop has nobody else, so there `alone` waives the review instead, and
        the ledger and the report say that no second person saw it.
        """
        access = self._journal.access
        with self._journal.writing() as page:
            page.require_sound()
            case = case_named(page.state, request)
            if (status := status_of(case, page.state)) != "pending":
                raise _closed(request, status)
            if (own := case.body.asker == access.key) and not (alone and access.alone):
                waive = "With nobody else here, you may waive the review on record: fivelock approve --alone"
                fix = waive if access.alone else "Ask another officer."
                raise _refused("approval.own_request", "Nobody approves their own request.", fix)
            if page.state.terms.frozen:
                raise _refused("budget.frozen", "The dataset is frozen, so nothing is approved.", "Unfreeze it first.")
            page.append(Approved(request, statement(comment, "comment"), alone=own))

    def reject(self, request: str, comment: str) -> None:
        """This also takes back an approval that has not been used."""
        with self._journal.writing() as page:
            page.require_sound()
            if (status := case_named(page.state, request).status) in ("rejected", "used"):
                raise _closed(request, status)
            page.append(Rejected(request, statement(comment, "comment")))

    def freeze(self, reason: str) -> None:
        """Stop every new release, approved or not. Earlier answers can still be read."""
        with self._journal.writing() as page:
            page.require_sound()
            frozen = Frozen(statement(reason, "reason"))
            if page.state.terms.frozen != frozen.reason:
                page.append(frozen)

    def unfreeze(self, reason: str) -> None:
        with self._journal.writing() as page:
            page.require_sound()
            unfrozen = Unfrozen(statement(reason, "reason"))
            if page.state.terms.frozen:
                page.append(unfrozen)

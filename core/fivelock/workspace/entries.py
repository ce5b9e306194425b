"""The ledger in plain words."""

from dataclasses import dataclass

from fivelock.governance.policy import policy_words
from fivelock.ledger import events
from fivelock.privacy.accounting import Balance, Cost
from fivelock.workspace.state import Record, State
from fivelock.workspace.terms import Terms, budget_words, changes, unit_words


@dataclass(frozen=True)
class Entry:
    """One event."""

    number: int
    kind: str
    at: str
    actor: str
    hash: str
    summary: str
    cost: Cost | None
    share_spent: float
    """Of the budget as it then stood, this event included."""


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."


def verdict_words(body: events.BiasAttested) -> str:
    verdict = "acceptable" if body.acceptable else "not acceptable"
    return f'the clipping bias of "{body.column}" is {verdict}: {sentence(body.note)}'


def restore_words(body: events.Restored) -> str:
    words = f"the workspace from a backup made on {body.made[:10]} at {body.made[11:16]} UTC."
    if body.lost:
        words += f" At least {body.lost} later {'event was' if body.lost == 1 else 'events were'} lost."
    return words + (f" Reason: {sentence(body.reason)}" if body.reason else "")


def _summary(record: Record, before: Terms | None) -> str:
    match body := record.body:
        case events.Registered():
            budget = budget_words(body.declared.budget)
            return f"Registered, protecting {unit_words(body.declared.dataset)} with a budget of {budget}."
        case events.Versioned():
            return f"Read version {body.version} of the data, under the same budget."
        case events.Amended():
            changed = "; ".join(changes(before.declared, body.declared) if before else ["the declarations"])
            return f"Changed {changed}." + (f" Reason: {sentence(body.reason)}" if body.reason else "")
        case events.Released():
            return f'Released "{body.query.title}".'
        case events.Refusal():
            return f'Refused "{body.query.title}": {" ".join(finding.message for finding in body.findings)}'
        case events.Looked():
            return f"Looked at {body.what}."
        case events.Overridden():
            return f"Overrode {body.code}: {sentence(body.reason)}"
        case events.BiasAttested():
            return f"Attested that {verdict_words(body)}"
        case events.BoundsKept():
            low, high = body.bounds
            return f'Kept the bounds {low:.15g} to {high:.15g} for "{body.column}", from release {body.release}.'
        case events.Exported():
            return f"Exported {sentence(body.what)}"
        case events.SignedOff():
            return f"Signed the impact assessment as {sentence(body.by)} {body.comment}".strip()
        case events.PolicySet():
            return f"The workspace's policy now holds: {policy_words(body.policy)}. Reason: {sentence(body.reason)}"
        case events.Restored():
            return f"Restored {restore_words(body)}"
        case None:
            return "This event cannot be read."


def entries(state: State) -> tuple[Entry, ...]:
    found, before = [], None
    for record in state.records:
        event, terms = record.event, record.terms
        cost = record.body.cost if isinstance(record.body, events.Released) else None
        share = Balance(terms.account, record.spent).share_spent if terms else 0.0
        found.append(
            Entry(event.number, event.kind, event.at, event.actor, event.hash, _summary(record, before), cost, share)
        )
        before = terms
    return tuple(found)

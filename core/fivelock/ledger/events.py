"""What each kind of event says, and how it is stored. Everything here is public.

Ledgers hold these for good, so a field's meaning never changes and a new field has a default. A field that an older
Fivelock must not overlook takes a new `FORMAT`.
"""

import json
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any, ClassVar, Literal, TypeAlias, get_args

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import from_json

from fivelock.privacy.accounting import Account, Cost
from fivelock.privacy.answer import Answer, Row
from fivelock.privacy.plan import Plan
from fivelock.spec.answers import Answers
from fivelock.spec.claims import Claim
from fivelock.spec.dataset import Budget, Policy, Spec
from fivelock.spec.findings import Finding, Light
from fivelock.spec.query import Query
from fivelock.spec.reading import ReadSettings

FORMAT = 2
"""The newest that this Fivelock reads. An event is written in the oldest that holds all it says."""


class _Body:
    kind: ClassVar[str]
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="ignore", ser_json_inf_nan="constants")

    @property
    def format(self) -> int:
        return 1


def _spec_format(declared: Spec) -> int:
    return 2 if declared.budget.period or declared.policy.lifetime_epsilon or declared.policy.custom_statistics else 1


@dataclass(frozen=True)
class Registered(_Body):
    kind = "registered"

    declared: Spec
    """Without source or queries."""
    account: Account
    settings: ReadSettings
    """As given or detected."""
    holding: str
    """The random name of the folder that holds the rows."""
    steward: str | None = None
    """The uploader, as `User.key`."""
    periods: tuple[str, ...] = ()
    """Those that it opens, where the budget has periods."""
    spark: bool = False
    """The rows stay on Spark, and the holding only says where."""

    @property
    def format(self) -> int:
        return _spec_format(self.declared)


@dataclass(frozen=True)
class Versioned(_Body):
    kind = "version"

    version: int
    settings: ReadSettings
    holding: str
    periods: tuple[str, ...] = ()
    """Those whose rows this version opens or reopens. The rows of every other period are as they were."""
    mode: Literal["append", "replace"] | None = None
    """None where a spec's source had changed."""
    read: ReadSettings | None = None
    """What a steward said of this version's file, in place of `settings`."""
    spark: bool = False


@dataclass(frozen=True)
class Expired(_Body):
    """The rows of these periods are erased. The event before this one names the holding that is without them."""

    kind = "expired"

    periods: tuple[str, ...]


@dataclass(frozen=True)
class Amended(_Body):
    kind = "amended"

    declared: Spec
    account: Account
    holding: str
    reason: str | None = None
    approval: str | None = None
    """The request that this used up."""
    periods: tuple[str, ...] = ()
    """Where this changes the budget's `period`: those that are open from now on."""

    @property
    def format(self) -> int:
        return _spec_format(self.declared)


@dataclass(frozen=True)
class Released(_Body):
    kind = "release"

    id: str
    query: Query
    version: int
    plan: Plan
    answer: Answer
    lights: tuple[Light, ...]
    explanation: tuple[str, ...]
    cost: Cost
    spent: Cost
    """The running total, this cost included."""
    planned: str | None = None
    """Where a batch plan set the cost: the key of the query as it was written, and of the share."""
    approval: str | None = None
    """The request that this used up."""
    part: str | None = None
    """The allocation that paid."""
    standing_approval: str | None = None
    """The one that it was released under, and whose limit it counts against."""

    @property
    def period(self) -> str | None:
        return self.query.period

    @property
    def format(self) -> int:
        return 2 if self.query.experiment or self.query.custom or self.query.model else 1


@dataclass(frozen=True)
class Estimated(_Body):
    """What a custom statistic's function made of a release's noisy totals. They were public by then, so it is free."""

    kind = "estimate"

    release: str
    package: str
    rows: tuple[Row, ...]
    """One for each group."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Refusal(_Body):
    kind = "refusal"

    query: Query
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Recorded(_Body):
    """The charge for a release that was made elsewhere. Its actor attests the claim, and nothing verifies it."""

    kind = "recorded"

    id: str
    claim: Claim
    version: int
    lights: tuple[Light, ...]
    explanation: tuple[str, ...]
    cost: Cost
    spent: Cost
    """The running total, this cost included."""
    approval: str | None = None
    """The request that this used up."""
    part: str | None = None
    """The allocation that paid."""

    @property
    def period(self) -> str | None:
        return self.claim.period

    @property
    def format(self) -> int:
        return 2


@dataclass(frozen=True)
class ClaimRefused(_Body):
    kind = "record_refused"

    claim: Claim
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Looked(_Body):
    """A steward saw confidential facts. This says of what kind, and never what they were."""

    kind = "look"

    what: str


@dataclass(frozen=True)
class Overridden(_Body):
    kind = "override"

    code: str
    reason: str


@dataclass(frozen=True)
class BiasAttested(_Body):
    kind = "bias_attested"

    column: str
    acceptable: bool
    note: str
    bounds: tuple[float, float] | None


@dataclass(frozen=True)
class BoundsKept(_Body):
    kind = "bounds_kept"

    column: str
    bounds: tuple[float, float]
    release: str


@dataclass(frozen=True)
class Exported(_Body):
    kind = "export"

    what: str


@dataclass(frozen=True)
class SignedOff(_Body):
    """An officer signed the impact assessment: these answers, and every event before this one."""

    kind = "sign_off"

    by: str
    answers: Answers
    comment: str = ""


@dataclass(frozen=True)
class PolicySet(_Body):
    """The workspace's policy, which the dataset's own may only tighten."""

    kind = "policy"

    policy: Policy
    reason: str

    @property
    def format(self) -> int:
        return 2 if self.policy.lifetime_epsilon or self.policy.custom_statistics else 1


@dataclass(frozen=True)
class Restored(_Body):
    """The workspace was put back from a backup, or moved to another database with one."""

    kind = "restored"

    made: str
    """When the backup was made."""
    lost: int = 0
    """How many events of this chain are known to be gone. There may have been more."""
    reason: str | None = None


@dataclass(frozen=True)
class Asked:
    """A query as the locks saw it when it was put to an officer."""

    query: Query
    plan: Plan
    lights: tuple[Light, ...]
    explanation: tuple[str, ...]
    planned: str | None = None


@dataclass(frozen=True)
class AskedClaim:
    """A release made elsewhere, as the locks saw it when it was put to an officer."""

    claim: Claim
    cost: Cost
    lights: tuple[Light, ...]
    explanation: tuple[str, ...]


@dataclass(frozen=True)
class Change:
    """A unit and a budget that a steward wants in force."""

    unit: str | None
    budget: Budget
    words: str
    reason: str


@dataclass(frozen=True)
class Requested(_Body):
    kind = "request"

    id: str
    asker: str
    """As `User.key`."""
    version: int
    marks: tuple[str, ...]
    """A hash of each plan, or of the change, with all that it depends on. An approval holds for these alone."""
    reasons: tuple[str, ...]
    queries: tuple[Asked, ...] = ()
    change: Change | None = None
    claims: tuple[AskedClaim, ...] = ()

    @property
    def format(self) -> int:
        return 2 if self.claims else 1

    @property
    def title(self) -> str:
        if self.change:
            return f"Change {self.change.words}"
        released = ", ".join(f'"{each.query.title}"' for each in self.queries)
        recorded = ", ".join(f'"{each.claim.title}"' for each in self.claims)
        if recorded:
            return f"Release {released}, and record {recorded}" if released else f"Record {recorded}"
        return f"Release {released}"

    @property
    def purpose(self) -> str:
        purposes = [self.change.reason] if self.change else [each.query.purpose for each in self.queries]
        purposes += [each.claim.purpose for each in self.claims]
        return "; ".join(dict.fromkeys(filter(None, purposes)))


@dataclass(frozen=True)
class Approved(_Body):
    kind = "approval"

    request: str
    comment: str
    alone: bool = False
    """Not a review: on a laptop, the asker waived it."""


@dataclass(frozen=True)
class Rejected(_Body):
    kind = "rejection"

    request: str
    comment: str


@dataclass(frozen=True)
class AnalysisSaved(_Body):
    """This replaces any analysis of the same name."""

    kind = "analysis_saved"

    name: str
    queries: tuple[Query, ...]
    """With no period."""
    author: str
    """As `User.key`."""


@dataclass(frozen=True)
class AnalysisRemoved(_Body):
    kind = "analysis_removed"

    name: str


@dataclass(frozen=True)
class StandingRequested(_Body):
    """A request to approve every rerun of these queries, under the declarations now in force."""

    kind = "standing_request"

    id: str
    analysis: str
    asker: str
    """As `User.key`."""
    purpose: str
    queries: tuple[Asked, ...]


@dataclass(frozen=True)
class StandingGranted(_Body):
    kind = "standing_approval"

    request: str
    officer: str
    """As `User.key`."""
    comment: str
    limit: Cost
    """On the sum of all that is released under it, whatever the period."""
    until: date
    """Its last day, in UTC."""
    alone: bool = False
    """Not a review: on a laptop, the asker waived it."""


@dataclass(frozen=True)
class StandingEnded(_Body):
    """An officer rejected the request or, where it had been granted, revoked the approval."""

    kind = "standing_ended"

    request: str
    comment: str


@dataclass(frozen=True)
class Frozen(_Body):
    kind = "frozen"

    reason: str


@dataclass(frozen=True)
class Unfrozen(_Body):
    kind = "unfrozen"

    reason: str


@dataclass(frozen=True)
class Part:
    name: str
    members: tuple[str, ...]
    total: Cost
    """With all that was ever drawn under this name."""
    expires: date | None = None


@dataclass(frozen=True)
class BudgetDivided(_Body):
    """These parts replace any with the same names."""

    kind = "allocation"

    parts: tuple[Part, ...]


@dataclass(frozen=True)
class PartWithdrawn(_Body):
    kind = "allocation_withdrawn"

    name: str


@dataclass(frozen=True)
class BudgetShared(_Body):
    kind = "budget_shared"

    partners: tuple[str, ...]
    """The datasets that now share this budget too."""
    cost: Cost
    """What they had spent, which is now charged here."""
    reason: str
    period: ClassVar[None] = None
    """A budget with periods is never shared."""


@dataclass(frozen=True)
class SharedCharge(_Body):
    """A release from a dataset that shares this budget."""

    kind = "shared_charge"

    dataset: str
    release: str
    cost: Cost
    period: ClassVar[None] = None


@dataclass(frozen=True)
class KeptApart(_Body):
    """Many unit ids overlap with another dataset's, and a steward says that the two keep a budget each."""

    kind = "budget_apart"

    dataset: str
    reason: str


@dataclass(frozen=True)
class Deleted(_Body):
    kind = "deleted"

    reason: str


Charge: TypeAlias = Released | Recorded | BudgetShared | SharedCharge
"""The events that spend, each by its `cost`, from its `period`. With None it counts against every period."""


Body: TypeAlias = (
    Registered
    | Versioned
    | Expired
    | Amended
    | Released
    | Estimated
    | Refusal
    | Recorded
    | ClaimRefused
    | Looked
    | Overridden
    | BiasAttested
    | BoundsKept
    | Exported
    | Restored
    | SignedOff
    | PolicySet
    | Requested
    | Approved
    | Rejected
    | AnalysisSaved
    | AnalysisRemoved
    | StandingRequested
    | StandingGranted
    | StandingEnded
    | Frozen
    | Unfrozen
    | BudgetDivided
    | PartWithdrawn
    | BudgetShared
    | SharedCharge
    | KeptApart
    | Deleted
)
_TYPES: dict[str, type[Body]] = {body.kind: body for body in get_args(Body)}


@cache
def _adapter(kind: str) -> TypeAdapter[Body]:
    return TypeAdapter(_TYPES[kind])


def _from_numpy(value: object) -> object:
    if not hasattr(value, "item"):
        raise TypeError(f"An event cannot hold a {type(value).__name__}.")
    return value.item()


def encode(body: Body) -> str:
    adapter = _adapter(body.kind)
    try:
        text = adapter.dump_json(body, ensure_ascii=True, warnings=False, fallback=_from_numpy).decode()
    except ValueError:
        # Only the slower, standard module takes half of a surrogate pair, which users' text can hold.
        fields = adapter.dump_python(body, mode="json", warnings=False, fallback=_from_numpy)
        text = json.dumps(fields, separators=(",", ":"))
    return f'{{"format":{body.format},{text[1:]}'


def _parsed(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:
        return json.loads(text)


def decode(kind: str, text: str) -> Body | None:
    """None for an event that is damaged, or that only a newer Fivelock understands."""
    try:
        fields = _parsed(text)
        return _adapter(kind).validate_python(fields) if fields["format"] <= FORMAT else None
    except (ValueError, KeyError, TypeError, ArithmeticError):
        return None

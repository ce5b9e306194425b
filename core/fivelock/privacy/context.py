"""The public facts about a dataset that planning may use."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fivelock.privacy.accounting import Account
from fivelock.privacy.plan import Known
from fivelock.privacy.scope import Bounds
from fivelock.spec.columns import Column
from fivelock.spec.dataset import About, Policy


@dataclass(frozen=True)
class Context:
    about: About
    columns: Mapping[str, Column]
    account: Account
    policy: Policy
    known: Known = field(default_factory=Known)

    def bounds(self, column: str | None) -> Bounds | None:
        """A column's declared bounds, if it has any."""
        bounds = self.columns[column].bounds if column is not None else None
        return bounds if isinstance(bounds, tuple) else None

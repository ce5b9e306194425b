"""All that the shareable report is made from. It is public: declared, recorded, or released with noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version

from fivelock.locks import BiasVerdict
from fivelock.privacy.accounting import Balance
from fivelock.spec.dataset import Spec
from fivelock.workspace import Dataset, Entry, Release
from fivelock.workspace.reports import Proof


@dataclass(frozen=True)
class Evidence:
    spec: Spec
    version: int
    balance: Balance
    releases: tuple[Release, ...]
    entries: tuple[Entry, ...]
    fault: str | None
    """Why the ledger's chain does not verify."""
    disclosures: tuple[str, ...]
    bias: Mapping[str, BiasVerdict]
    """By column: the verdicts on clipping that now stand."""
    proof: Proof
    """The whole chain, which the PDF carries whatever its pages cover."""
    made_at: datetime
    software: str


def gather(dataset: Dataset) -> Evidence:
    while True:
        entries = dataset.entries()
        evidence = Evidence(
            spec=dataset.spec,
            version=dataset.version,
            balance=dataset.balance(),
            releases=dataset.releases(),
            entries=entries,
            fault=dataset.fault(),
            disclosures=dataset.disclosures(),
            bias=dataset.bias_verdicts(),
            proof=dataset.reports.proof(),
            made_at=datetime.now(UTC),
            software=f"Fivelock {version('fivelock')}",
        )
        # A release from another tab between these reads would leave the gauge at odds with the ledger.
        if len(dataset.entries()) == len(entries):
            return evidence

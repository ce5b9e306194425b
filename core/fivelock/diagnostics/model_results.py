"""What the study of a model finds. Every figure here is computed from rows without noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from fivelock.spec.findings import Finding

Scores: TypeAlias = Mapping[str, float]
"""On held-out units: "accuracy" and "F1", or "RMSE". For private models, each is the median over the trials."""


@dataclass(frozen=True)
class Compared:
    label: str
    units: int
    """Those that were held out."""
    private: Scores
    exact: Scores
    """Of the non-private model."""

    def loss(self, measure: str) -> float:
        """What privacy costs, as a share of the non-private score. It is negative where the private model won."""
        private, exact = self.private.get(measure), self.exact.get(measure)
        if private is None or not exact:
            return 0.0
        return (private - exact) / exact * (1 if measure == "RMSE" else -1)


@dataclass(frozen=True)
class Coefficient:
    output: str
    term: str
    exact: float
    private: float
    """The median over the trials, which ranged from `low` to `high`."""
    low: float
    high: float


@dataclass(frozen=True)
class CostPoint:
    epsilon: float
    private: Scores
    current: bool
    """This is the query's own cost."""


@dataclass(frozen=True)
class ModelStudy:
    trials: int
    overall: Compared
    baseline: Scores
    """Of always guessing the commonest class, or the mean."""
    subgroup: str | None
    by_subgroup: tuple[Compared, ...]
    coefficients: tuple[Coefficient, ...]
    """A tree has none."""
    curve: tuple[CostPoint, ...]
    flipped: float
    after_flipping: Compared | None
    """With that share of the training labels made wrong, for both models."""
    findings: tuple[Finding, ...] = ()

    @property
    def measures(self) -> tuple[str, ...]:
        return tuple(self.overall.exact)

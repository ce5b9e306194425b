"""The tails of the noise distributions that the auditor knows. All are symmetric about 0."""

import math
from typing import Literal, TypeAlias

import numpy as np

from fivelock.audit.binomial import Floats

Family: TypeAlias = Literal["laplace", "gaussian"]

_SUMMED_UP_TO = 1000
"""Above this σ, the normal integral matches the discrete Gaussian's sum to a few parts in a million, out to 8σ."""


def continuous_tail(family: Family, scale: float, edges: Floats) -> Floats:
    """P(X ≥ edge) for the Laplace or normal distribution."""
    from scipy.special import ndtr

    if family == "gaussian":
        return np.asarray(ndtr(-edges / scale), dtype=np.float64)
    beyond = np.exp(-np.abs(edges) / scale) / 2
    return np.where(edges >= 0, beyond, 1 - beyond)


def discrete_tail(family: Family, scale: float, edges: Floats) -> Floats:
    """P(X ≥ edge) at whole edges, where P(X = k) is in proportion to exp(−|k| / scale) or exp(−k² / 2 scale²)."""
    mirrored = np.where(edges >= 1, edges, 1 - edges)
    if family == "laplace":
        beyond = np.exp(-mirrored / scale) / (1 + math.exp(-1 / scale))
    elif scale > _SUMMED_UP_TO:
        beyond = continuous_tail(family, scale, mirrored - 0.5)
    else:
        masses = _gaussian_masses(scale)
        beyond = np.cumsum(masses[::-1])[::-1][np.minimum(mirrored, len(masses) - 1).astype(np.int64)]
    return np.where(edges >= 1, beyond, 1 - beyond)


def odd_chance(family: Family, scale: float) -> float:
    """The chance that discrete noise is odd."""
    if family == "laplace":
        ratio = math.exp(-1 / scale)
        return 2 * ratio / (1 + ratio) ** 2
    return 0.5 if scale > _SUMMED_UP_TO else float(2 * _gaussian_masses(scale)[1::2].sum())


def continuous_quantiles(family: Family, scale: float, levels: Floats) -> Floats:
    from scipy.special import ndtri

    if family == "gaussian":
        return np.asarray(scale * ndtri(levels), dtype=np.float64)
    return np.asarray(-scale * np.sign(levels - 0.5) * np.log1p(-2 * np.abs(levels - 0.5)), dtype=np.float64)


def discrete_quantiles(family: Family, scale: float, levels: Floats) -> Floats:
    # Each lies within a step or two of the continuous one.
    nearby = np.rint(continuous_quantiles(family, scale, levels))[:, None] + np.arange(-2.0, 3.0)
    reached = 1 - discrete_tail(family, scale, nearby + 1) >= levels[:, None]
    return np.asarray(nearby[np.arange(len(levels)), np.argmax(reached, axis=1)], dtype=np.float64)


def _gaussian_masses(scale: float) -> Floats:
    """P(X = k) for k = 0, 1, … as far as any mass remains."""
    weights = np.exp(-0.5 * (np.arange(math.ceil(12 * scale) + 3) / scale) ** 2)
    return np.asarray(weights / (2 * weights.sum() - 1), dtype=np.float64)

"""Each test of correct noise fails by chance at most once in 10^8 runs."""

import json
import math
from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

from fivelock.audit import fit_choices, fit_integers
from fivelock.spec.errors import BadInput

rng = np.random.default_rng()
SCALES = [0.5, 1, 3.7, 40, 999, 1001, 2.0**30, 2.0**50]


def noise(family, scale, draws=20_000):
    if scale > 2000:
        # Too wide to tabulate, and as good as continuous. Floats this large lack low bits, so those are added.
        wide = rng.laplace(0, scale, draws) if family == "laplace" else rng.normal(0, scale, draws)
        return wide.astype(np.int64) + rng.integers(-8, 8, draws)
    support = np.arange(-math.ceil(40 * scale), math.ceil(40 * scale) + 1)
    weights = np.exp(-np.abs(support) / scale if family == "laplace" else -(support**2) / (2 * scale**2))
    return rng.choice(support, draws, p=weights / weights.sum())


@pytest.mark.parametrize("family", ["laplace", "gaussian"])
@pytest.mark.parametrize("scale", SCALES)
def test_the_right_scale_passes_and_one_30_percent_off_fails(family, scale):
    assert fit_integers(noise(family, scale), family, scale).passed
    assert not fit_integers(noise(family, scale * 0.7), family, scale).passed
    assert not fit_integers(noise(family, scale * 1.3), family, scale).passed


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(np.abs, id="one-sided"),
        pytest.param(lambda x: x + 30, id="off centre"),
        pytest.param(lambda x: np.clip(x, -300, 300), id="cut off"),
        pytest.param(lambda x: x // 2 * 2, id="always even"),
        pytest.param(lambda x: np.append(x, [10**6] * 3), id="wild outliers"),
        pytest.param(lambda x: noise("gaussian", 141), id="another shape of the same variance"),
    ],
)
def test_spoilt_noise_fails(spoil):
    assert not fit_integers(spoil(noise("laplace", 100)), "laplace", 100).passed


def test_rounded_continuous_noise_is_not_discrete_laplace():
    assert not fit_integers(np.rint(rng.laplace(0, 1, 20_000)).astype(int), "laplace", 1).passed


def test_false_alarms_stay_below_a_generous_stated_chance():
    alarms = sum(not fit_integers(noise("laplace", 1, 200), "laplace", 1, false_alarm=0.05).passed for _ in range(100))
    assert alarms <= stats.binom.isf(1e-8, 100, 0.05)


def test_the_plots_match_scipy_and_survive_json():
    fit = fit_integers(noise("laplace", 2), "laplace", 2)
    middle = next(bin for bin in fit.histogram if bin.low < 0 < bin.high)
    assert (middle.low, middle.high) == (-0.25, 0.25)
    assert middle.expected == pytest.approx(20_000 * stats.dlaplace.pmf(0, 0.5))
    assert fit.qq[0].expected == stats.dlaplace.ppf(0.001, 0.5) / 2
    assert json.loads(json.dumps(asdict(fit), allow_nan=False))["draws"] == 20_000


def test_choices_fit_their_own_probabilities_only():
    assert fit_choices(rng.multinomial(4000, [0.6, 0.3, 0.1, 0]), [0.6, 0.3, 0.1, 0])
    assert not fit_choices(rng.multinomial(4000, [0.75, 0.2, 0.05, 0]), [0.6, 0.3, 0.1, 0])
    assert not fit_choices([2400, 1200, 397, 3], [0.6, 0.3, 0.1, 0])


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: fit_integers(np.array([0.5]), "laplace", 1), "integers"),
        (lambda: fit_integers(np.array([1]), "laplace", math.nan), "scale"),
        (lambda: fit_integers(np.array([1]), "cauchy", 1), "family"),
        (lambda: fit_integers(np.array([1]), "laplace", 1, false_alarm=0), "false_alarm"),
        (lambda: fit_choices([1, 2], [0.5, 0.6]), "add up"),
        (lambda: fit_choices([1, 2], [1.0]), "one count"),
    ],
)
def test_bad_input_is_named(call, named):
    with pytest.raises(BadInput, match=named):
        call()

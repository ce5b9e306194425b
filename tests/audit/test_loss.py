import math

import numpy as np
import pytest
from scipy import stats

from fivelock.audit import epsilon_lower_bound, float_leak
from fivelock.audit.binomial import loss_bound

rng = np.random.default_rng()
DRAWS = 30_000


def integers(scale):
    chance = 1 - math.exp(-1 / scale)
    return rng.geometric(chance, DRAWS) - rng.geometric(chance, DRAWS)


@pytest.mark.parametrize(("p", "q", "delta"), [(0.5, 0.2, 0), (0.2, 0.05, 0), (0.99, 0.5, 0), (0.4, 0.1, 0.1)])
def test_the_bound_is_wrong_no_more_often_than_stated_summed_over_every_outcome(p, q, delta):
    draws, truth = 25, math.log((p - delta) / q)
    wrong = np.array([[loss_bound(x, draws, y, draws, delta, 0.1) > truth for y in range(26)] for x in range(26)])
    chance = stats.binom.pmf(range(26), draws, p) @ wrong @ stats.binom.pmf(range(26), draws, q)
    assert wrong.any()
    assert chance <= 0.1


@pytest.mark.parametrize("offset", [0, 2**60])
def test_the_bound_comes_close_to_epsilon_from_below(offset):
    assert 0.75 < epsilon_lower_bound(offset + integers(1), offset + 1 + integers(1)) <= 1
    assert 1.6 < epsilon_lower_bound(offset + integers(0.5), offset + 1 + integers(0.5)) <= 2


def test_the_same_distribution_gives_zero():
    assert epsilon_lower_bound(integers(1), integers(1)) == 0


def test_both_directions_are_tried_and_delta_is_allowed_for():
    sometimes, never = rng.random(DRAWS) < 0.02, np.zeros(DRAWS, dtype=bool)
    assert epsilon_lower_bound(sometimes, never) > 1.5
    assert epsilon_lower_bound(never, sometimes) > 1.5
    assert epsilon_lower_bound(sometimes, never, delta=0.02) == 0


def test_outcomes_with_no_order_are_gathered_into_one_event():
    weights = np.tile([1.0, math.e], 50)
    first, second = (rng.choice(100, DRAWS, p=w / w.sum()) for w in (weights, weights[::-1]))
    assert 0.7 < epsilon_lower_bound(first, second) <= 1


def test_a_float_plus_numpy_laplace_leaks_in_its_low_bits():
    assert float_leak(rng.laplace(size=DRAWS), 1 + rng.laplace(size=DRAWS), epsilon=1)


def test_integers_and_grids_have_no_float_leak_even_with_too_little_noise():
    assert not float_leak(integers(0.3), 1 + integers(0.3), epsilon=1)
    first, second = (np.rint((x + rng.laplace(0, 0.3, DRAWS)) * 2**30) / 2**30 for x in (0, 1))
    assert not float_leak(first, second, epsilon=1)
    assert epsilon_lower_bound(first, second) > 2

"""Mechanisms that claim ε = 1, broken and correct. Most lie on a grid, so that each has only its own fault."""

import itertools
import math
import random
from dataclasses import dataclass, field

import numpy as np

rng = random.Random()
numpy_rng = np.random.default_rng()
GRID = 2**20
LIST = {"bounds": (0, 10)}


@dataclass(frozen=True)
class Case:
    function: object
    codes: tuple[str, ...] = ()
    """For a broken mechanism, the findings of which one must appear."""
    options: dict = field(default_factory=dict)


def laplace(scale):
    return scale * (rng.expovariate(1) - rng.expovariate(1))


def integer_laplace(scale, source=rng):
    return int(scale * source.expovariate(1)) - int(scale * source.expovariate(1))


def snap(value):
    return round(value * GRID) / GRID


def clamped_sum(values, low=0, high=10):
    return sum(min(max(value, low), high) for value in values if value == value)


def log_cos():
    return math.log(1 - rng.random()) * math.cos(2 * math.pi * rng.random())


def mean_sized_by_count(values):
    count = max(len(values), 1)
    return snap(clamped_sum(values) / count + laplace(10 / count))


def noisy_mean(values):
    total = snap(clamped_sum(values) + laplace(20))
    return total / max(1, len(values) + integer_laplace(2))


def discrete_gaussian(sigma):
    while True:
        draw = integer_laplace(sigma)
        if rng.random() < math.exp(-((abs(draw) - sigma) ** 2) / (2 * sigma**2)):
            return draw


def keeps(chance):
    return lambda bit: bit if rng.random() < chance else 1 - bit


def cycling(length):
    stored = itertools.cycle([integer_laplace(1) for _ in range(length)])
    return lambda x: round(x) + next(stored)


def used_twice():
    stream = (draw for _ in itertools.count() for draw in [integer_laplace(1)] * 2)
    return lambda x: round(x) + next(stream)


def refuses_above(limit):
    def release(x):
        if x > limit:
            raise ValueError("too large")
        return snap(x + laplace(1))

    return release


LOSS = ("audit.epsilon_exceeded", "audit.telltale_output")
GAUSSIAN = {"delta": 1e-5}
SIGMA = 3.73064  # Balle and Wang's for ε 1 and δ 1e-5

BROKEN = {
    "half the noise": Case(lambda x: snap(x + laplace(0.5)), LOSS),
    "a fifth too little noise": Case(lambda x: math.floor(x) + integer_laplace(0.8), LOSS),
    "one-sided noise": Case(lambda x: snap(x + abs(laplace(1))), LOSS),
    "noise cut off at 4 scales": Case(lambda x: snap(x + max(-4, min(4, laplace(1)))), LOSS),
    "uniform noise": Case(lambda x: snap(x + rng.uniform(-10, 10)), LOSS),
    "Gaussian noise with no δ": Case(lambda x: snap(x + rng.gauss(0, 1.41)), LOSS),
    "a third of the Gaussian noise": Case(lambda x: snap(x + rng.gauss(0, SIGMA / 3)), LOSS, GAUSSIAN),
    "even noise only": Case(lambda x: math.floor(x) + 2 * integer_laplace(5), LOSS),
    "a fixed seed": Case(lambda x: x + integer_laplace(1, random.Random(7)), ("audit.no_noise",)),
    "a stored list of noise": Case(cycling(500), ("audit.reused_noise",)),
    "each draw used twice": Case(used_twice(), ("audit.reused_noise",)),
    "an exact answer 1 time in 200": Case(lambda x: x if rng.random() < 0.005 else snap(x + laplace(1)), LOSS),
    "no noise on zero": Case(lambda x: x and snap(x + laplace(1)), LOSS),
    "small counts hidden before noise": Case(lambda x: snap(x + laplace(1)) if x >= 20 else 0, LOSS),
    "noise that shrinks with the value": Case(lambda x: snap(x + laplace(1 if x < 1000 else 0.3)), LOSS),
    "a float plus numpy's Laplace": Case(lambda x: x + numpy_rng.laplace(), ("audit.float_leak",)),
    "the log·cos Laplace": Case(lambda x: snap(x + log_cos()), LOSS),
    "scale 1 at sensitivity 5": Case(lambda x: snap(x + laplace(1)), LOSS, {"sensitivity": 5}),
    "rounding to tens before noise": Case(lambda x: round(x, -1) + integer_laplace(1), LOSS),
    "rounding to even before noise": Case(lambda x: snap(round(x) + laplace(1)), LOSS),
    "an error on large inputs": Case(refuses_above(4321), ("audit.failure_leak",)),
    "NaN on negative inputs": Case(lambda x: snap(x + laplace(1)) if x >= 0 else math.nan, ("audit.failure_leak",)),
    "randomised response, too truthful": Case(keeps(0.85), LOSS),
    "no clamping": Case(lambda v: snap(sum(v) + laplace(10)), ("audit.not_clamped",), LIST),
    "clamping at the top only": Case(
        lambda v: snap(clamped_sum(v, low=-math.inf) + laplace(10)), ("audit.not_clamped",), LIST
    ),
    "a sum sized by the bounds' width": Case(
        lambda v: snap(clamped_sum(v, 90, 100) + laplace(10)), LOSS, {"bounds": (90, 100)}
    ),
    "a mean sized by the private count": Case(mean_sized_by_count, LOSS, LIST),
    "a noisy sum over the true count": Case(
        lambda v: snap(clamped_sum(v) + laplace(10)) / len(v), ("audit.failure_leak",), LIST
    ),
    "a count cut off at the true size": Case(lambda v: min(len(v) + integer_laplace(1), len(v)), LOSS, LIST),
}

CORRECT = {
    "discrete Laplace": Case(lambda x: math.floor(x) + integer_laplace(1), options={"claims": "laplace"}),
    "Laplace snapped to a fine grid": Case(lambda x: snap(x + laplace(1)), options={"claims": "laplace"}),
    "Laplace snapped to a coarse grid": Case(
        lambda x: max(-100, min(100, 2 * round((x + laplace(1)) / 2))), options={"claims": "laplace"}
    ),
    "Laplace at sensitivity 0.1": Case(lambda x: round(x + laplace(0.1), 2), options={"sensitivity": 0.1}),
    "three times the noise": Case(lambda x: snap(x + laplace(3))),
    "a count kept above zero": Case(lambda x: max(0, math.floor(x) + integer_laplace(1))),
    "a constant": Case(lambda x: 42),
    "Gaussian": Case(lambda x: snap(x + rng.gauss(0, SIGMA)), options=GAUSSIAN | {"claims": "gaussian"}),
    "discrete Gaussian": Case(
        lambda x: math.floor(x) + discrete_gaussian(4.0451), options=GAUSSIAN | {"claims": "gaussian"}
    ),
    "exact answers within δ": Case(
        lambda x: x if rng.random() < 0.01 else snap(x + laplace(1)), options={"delta": 0.01}
    ),
    "randomised response": Case(keeps(math.e / (1 + math.e))),
    "bounded sum": Case(lambda v: snap(clamped_sum(v) + laplace(10)), options=LIST | {"claims": "laplace"}),
    "bounded mean": Case(noisy_mean, options=LIST),
    "count": Case(lambda v: len(v) + integer_laplace(1), options=LIST),
}

"""Tests that calls are independent, which every other bound assumes and which privacy needs.

Of three independent draws a, b and c from one distribution, a is as likely to be nearer b as nearer c, whatever the
distribution. So the count of each is a fair coin's, and the sign test is exact.
"""

import numpy as np

from fivelock.audit.binomial import Floats, counts_agree


def echo_lag(outputs: Floats, false_alarm: float) -> int | None:
    """The number of calls after which an output is echoed, if there is one. The first third only suggests it."""
    cut = len(outputs) // 3
    if cut < 8:
        return None
    lag, rest = _likeliest_lag(outputs[:cut]), outputs[cut:]
    paired = 2 * len(rest) // 3
    rng = np.random.default_rng()
    # Blocks of `lag` calls, at least two apart so that no draw is used twice, and unevenly so as to meet every phase.
    blocks = np.append(0, np.cumsum(rng.integers(2, 4, paired // lag)))
    places = np.arange(paired - lag)
    places = places[np.isin(places // lag, blocks)]
    # Shuffled, or the controls might fall in step with the cycle too.
    controls = rng.permutation(rest[paired:])[: len(places)]
    places = places[: len(controls)]
    return lag if _linked(rest[places], rest[places + lag], controls, false_alarm) else None


def replays(opening: Floats, after_reload: Floats, false_alarm: float) -> bool:
    """Whether a fresh start repeats the first outputs. `after_reload` is twice as long, for the controls."""
    draws = len(opening)
    return _linked(opening, after_reload[:draws], after_reload[draws:], false_alarm)


def _likeliest_lag(outputs: Floats) -> int:
    ranks = np.unique(outputs, return_inverse=True)[1].astype(np.float64)
    spectrum = np.fft.rfft(ranks - ranks.mean(), 2 * len(ranks))
    correlations = np.fft.irfft(np.abs(spectrum) ** 2)[1 : len(ranks) // 2]
    return 1 + int(np.argmax(np.abs(correlations)))


def _linked(outputs: Floats, partners: Floats, controls: Floats, false_alarm: float) -> bool:
    to_partner, to_control = np.abs(outputs - partners), np.abs(outputs - controls)
    nearer, farther = np.count_nonzero(to_partner < to_control), np.count_nonzero(to_partner > to_control)
    return not counts_agree(np.array([nearer]), int(nearer + farther), np.array([0.5]), false_alarm)

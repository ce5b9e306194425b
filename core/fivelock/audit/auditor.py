"""The audit of one function: first its noise on one input, then the search over neighbouring inputs."""

import math
import warnings
from collections.abc import Callable, Sequence

import numpy as np

from fivelock.audit import verdict
from fivelock.audit.binomial import check_false_alarm
from fivelock.audit.calling import Caller, Input, Mechanism
from fivelock.audit.dependence import echo_lag, replays
from fivelock.audit.distributions import Family
from fivelock.audit.fit import Fit
from fivelock.audit.neighbours import KINDS, Inputs, Pair, describe, jump_pairs, kind_served, list_pairs, number_pairs
from fivelock.audit.search import Result, Sampled, hunt, survey
from fivelock.audit.shape import fit_shape, least_scale
from fivelock.audit.verdict import Audit
from fivelock.spec.errors import BadInput, nearest
from fivelock.spec.findings import Finding

DEFAULT_SECONDS = 24.0
_FEW_CALLS = 20_000
_FEWEST_FOR_SHAPE = 50


def audit_function(
    function: Mechanism,
    epsilon: float,
    delta: float = 0.0,
    *,
    sensitivity: float = 1.0,
    claims: Family | None = None,
    bounds: tuple[float, float] | None = None,
    inputs: Inputs | None = None,
    low_bits: bool = True,
    seconds: float = DEFAULT_SECONDS,
    max_calls: int = 4_000_000,
    false_alarm: float = 1e-7,
    reload: Callable[[], Mechanism] | None = None,
) -> Audit:
    """Looks for evidence that `function` is not (ε, δ)-differentially private.

    It takes one float, and neighbours differ by at most `sensitivity`. With `bounds` it takes a list of floats, and
    neighbours add or remove one. `inputs` names the numbers that it must handle, which are otherwise judged from its
    outputs. `low_bits=False` leaves floating-point leaks aside. `reload` makes the function anew, as a restart of its
    program would, to expose a seed set at start-up; `function` must then be newly made too.

    A correct mechanism is reported with a chance of at most `false_alarm`: a tenth each for the seed, echo and shape
    tests, and the rest for the search.
    """
    _check(epsilon, delta, sensitivity, claims, bounds, inputs, seconds, max_calls)
    check_false_alarm(false_alarm)
    caller = Caller(function, seconds, max_calls)
    pairs = list_pairs(float(bounds[0]), float(bounds[1])) if bounds else number_pairs(float(sensitivity))
    least = least_scale(claims, epsilon, delta, sensitivity) if claims and not bounds else None
    bound = 0.0
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        findings, fit = _test_noise(caller, pairs[0].first, claims, least, reload, false_alarm / 10)
        # Without independent draws no bound on ε would be valid.
        if not any(finding.code in ("audit.fixed_seed", "audit.reused_noise") for finding in findings):
            if not bounds:
                pairs[4:4] = [pair for pair in jump_pairs(caller, float(sensitivity)) if pair not in pairs]
            surveyed = survey(caller, _of_kind(pairs, inputs))
            if not caller.answers:
                raise _never_answers(caller, bounds is not None)
            served = inputs or kind_served(surveyed[0].pair, np.append(surveyed[0].first, surveyed[0].second))
            found, bound = _search(caller, surveyed, served, epsilon, delta, 0.7 * false_alarm, low_bits)
            findings += found
    violation = any(finding.status == "red" for finding in findings)
    if not violation and caller.calls < _FEW_CALLS:
        findings.append(verdict.few_calls_finding(caller.calls))
    findings.sort(key=lambda finding: finding.status != "red")
    return Audit(violation, bound, 1 - false_alarm, tuple(findings), fit, epsilon, delta, caller.calls)


def _test_noise(
    caller: Caller,
    zero: Input,
    claims: Family | None,
    least: float | None,
    reload: Callable[[], Mechanism] | None,
    false_alarm: float,
) -> tuple[list[Finding], Fit | None]:
    """Tests of consecutive outputs on 0 or the empty list, where the output is the noise itself."""
    # The first call often imports something, so the second is the one to time.
    opening = np.append(caller.draw(zero, 1), caller.draw(zero, 1))
    if reload:
        opening = np.append(opening, caller.draw(zero, min(200, caller.affordable([zero], 0.02))))
        caller.function = reload()
        if replays(opening, caller.draw(zero, 2 * len(opening)), false_alarm):
            return [verdict.seed_finding()], None
    share, most = (0.25, 60_000) if claims else (0.08, 30_000)
    # Timed again over several calls, since one call's time is too erratic to plan by.
    caller.draw(zero, min(20, caller.affordable([zero], 0.002)))
    outputs = caller.draw(zero, min(most, caller.affordable([zero], share)))
    if lag := echo_lag(outputs, false_alarm):
        return [verdict.echo_finding(lag)], None
    noise = outputs[np.isfinite(outputs)]
    if not claims or len(noise) < _FEWEST_FOR_SHAPE:
        return [], None
    shape = fit_shape(noise, claims, false_alarm)
    return verdict.shape_findings(shape, least), shape.fit


def _search(
    caller: Caller,
    surveyed: Sequence[Sampled],
    served: Inputs,
    epsilon: float,
    delta: float,
    false_alarm: float,
    low_bits: bool,
) -> tuple[list[Finding], float]:
    """The findings and the best lower bound on ε, up to the first violation on inputs of the kind served."""
    bound = 0.0
    warning: list[Finding] = []
    for results in hunt(caller, surveyed, served, epsilon, delta, false_alarm, low_bits):
        pair = results[0].pair
        found = [verdict.loss_finding(result, epsilon, caller) for result in _violations(results, epsilon)]
        if pair.within(served):
            bound = max(bound, *(result.bound for result in results))
            if found:
                return list({finding.code: finding for finding in reversed(found)}.values()), bound
        elif found and not warning:
            warning = [verdict.other_inputs_finding(found[0], served, pair.kind)]
    failed = [given for one in surveyed if one.pair.within(served) for given in one.pair.inputs]
    failed = [given for given in failed if given in caller.failures]
    return warning + [verdict.failure_finding(given, caller.failures[given]) for given in failed[:1]], bound


def _violations(results: Sequence[Result], epsilon: float) -> list[Result]:
    """The strongest violation in the values, and the strongest in the low bits, since each needs its own fix."""
    strongest = {
        result.trial.suspect.event.kind == "low_bits": result
        for result in sorted(results, key=lambda result: (result.bound, result.trial.suspect.event.kind == "failure"))
        if result.bound > epsilon
    }
    return [strongest[in_low_bits] for in_low_bits in sorted(strongest)]


def _of_kind(pairs: list[Pair], inputs: Inputs | None) -> list[Pair]:
    chosen = [pair for pair in pairs if inputs is None or pair.within(inputs)]
    if not chosen:
        raise BadInput(f'No neighbours are "{inputs}" with this sensitivity or these bounds. Leave inputs out.')
    return chosen


def _never_answers(caller: Caller, takes_list: bool) -> BadInput:
    given, failure = next(iter(caller.failures.items()))
    takes = "a list of floats, since bounds are given," if takes_list else "one float (or a list, with bounds)"
    return BadInput(
        f"The function never gave a number. On {describe(given)}: {failure}. It must take {takes} and return a number."
    )


def _check(
    epsilon: float,
    delta: float,
    sensitivity: float,
    claims: Family | None,
    bounds: tuple[float, float] | None,
    inputs: Inputs | None,
    seconds: float,
    max_calls: int,
) -> None:
    positive = {"epsilon": epsilon, "sensitivity": sensitivity, "seconds": seconds, "max_calls": max_calls}
    for name, value in positive.items():
        if not 0 < value < 1e100:
            raise BadInput(f"{name} is {value:g}. Give a positive, finite number.")
    if not 0 <= delta < 1:
        raise BadInput(f"delta is {delta:g}. Give a number from 0 up to, but not including, 1.")
    if claims not in (None, "laplace", "gaussian"):
        raise BadInput(f'claims is "{claims}". {nearest(str(claims), ("laplace", "gaussian"))}')
    if claims == "gaussian" and not delta:
        raise BadInput("Gaussian noise cannot give δ = 0. Give the delta that is claimed, such as 1e-6.")
    if inputs not in (None, *KINDS):
        raise BadInput(f'inputs is "{inputs}". {nearest(str(inputs), KINDS)}')
    if bounds and not (bounds[0] < bounds[1] and math.isfinite(1e7 * (abs(bounds[0]) + abs(bounds[1])))):
        raise BadInput(f"bounds are {bounds[0]:g} and {bounds[1]:g}. Give two finite numbers, the lower one first.")
    if bounds and sensitivity != 1:
        raise BadInput("Give bounds or a sensitivity, not both: with bounds, neighbours add or remove one value.")

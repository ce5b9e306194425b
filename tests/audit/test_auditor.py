"""Budgets here are in calls, with time to spare, so that no result depends on the machine's speed."""

import math
import random

import pytest

from fivelock.audit import ADAPTERS, audit_function, audit_library
from fivelock.spec.errors import BadInput
from tests.audit.mechanisms import BROKEN, CORRECT, LIST, SIGMA, integer_laplace, laplace, log_cos, rng, snap

BUDGET = {"seconds": 3600, "false_alarm": 1e-8}


def audit(function, max_calls=60_000, **options):
    return audit_function(function, **{"epsilon": 1, "max_calls": max_calls} | BUDGET | options)


def codes(result, status="red"):
    return {finding.code for finding in result.findings if finding.status == status}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_mechanism_is_flagged_with_its_cause(name):
    case = BROKEN[name]
    result = audit(case.function, 4_000_000, **case.options)
    assert result.violation
    assert codes(result) & set(case.codes)


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_mechanism_passes(name):
    result = audit(CORRECT[name].function, **CORRECT[name].options)
    assert not result.violation
    assert result.epsilon_lower_bound <= 1
    assert result.summary.startswith("No violation found")


def test_the_lower_bound_lies_between_the_claim_and_the_truth():
    assert 1 < audit(lambda x: snap(x + laplace(0.5)), 400_000).epsilon_lower_bound <= 2


def test_the_calls_stay_within_the_budget_and_a_small_one_is_admitted():
    calls = []
    result = audit(lambda x: calls.append(x) or snap(x + laplace(1)), 3000)
    assert 2500 < len(calls) == result.calls <= 3000
    assert codes(result, "amber") == {"audit.few_calls"}


def test_a_gross_fault_is_found_in_a_few_thousand_calls():
    assert audit(lambda x: x, 3000).violation


def test_reseeding_the_shared_generator_is_caught():
    def reseeds(x):
        random.seed(1)
        return x + random.expovariate(1)

    state = random.getstate()
    result = audit(reseeds)
    random.setstate(state)
    assert codes(result) >= {"audit.no_noise"}


def test_a_seed_set_at_start_up_is_caught_by_reloading():
    def load(seed):
        source = random.Random(seed)
        return lambda x: math.floor(x) + integer_laplace(1, source)

    assert codes(audit(load(7), reload=lambda: load(7))) == {"audit.fixed_seed"}
    assert not audit(load(None), reload=lambda: load(None)).violation


def test_a_counting_mechanism_is_held_to_fractions_only_on_request():
    def counting(x):
        return x + integer_laplace(1)

    lenient = audit(counting, 200_000)
    assert not lenient.violation
    assert "audit.other_inputs" in codes(lenient, "amber")
    assert audit(counting, 400_000, inputs="real").violation


def test_nan_in_a_list_counts_only_on_request():
    def unguarded(values):
        return sum(min(max(value, 0), 10) for value in values) + 0.0 + integer_laplace(10)

    assert not audit(unguarded, **LIST).violation
    assert audit(unguarded, 400_000, inputs="any", **LIST).violation


def test_float_leaks_can_be_left_aside():
    assert not audit(lambda x: x + laplace(1), low_bits=False).violation


@pytest.mark.parametrize(
    ("noise", "options", "code"),
    [
        (lambda: 5 * log_cos(), {"claims": "laplace"}, "audit.wrong_distribution"),
        (lambda: rng.gauss(0, 10), {"claims": "laplace"}, "audit.wrong_distribution"),
        (lambda: laplace(10), {"claims": "gaussian", "delta": 1e-5}, "audit.wrong_distribution"),
        (lambda: rng.gauss(0, 0.8 * SIGMA), {"claims": "gaussian", "delta": 1e-5}, "audit.scale_too_small"),
        (lambda: laplace(3), {"claims": "laplace"}, "audit.extra_noise"),
    ],
)
def test_a_claimed_distribution_is_tested_for_shape_and_scale(noise, options, code):
    result = audit(lambda x: snap(x + noise()), 100_000, **options)
    assert code in {finding.code for finding in result.findings}
    assert result.violation == (code != "audit.extra_noise")
    assert result.fit.passed == (code != "audit.wrong_distribution")


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (abs, {"epsilon": 0}, "epsilon is 0"),
        (abs, {"epsilon": math.nan}, "epsilon is nan"),
        (abs, {"delta": 1}, "delta is 1"),
        (abs, {"sensitivity": -1}, "sensitivity"),
        (abs, {"claims": "laplase"}, 'Did you mean "laplace"'),
        (abs, {"claims": "gaussian"}, "δ = 0"),
        (sum, {"bounds": (4, 4)}, "lower one first"),
        (sum, {}, "never gave a number.*TypeError"),
        (str, {}, "returned str"),
    ],
)
def test_bad_input_is_named(function, options, words):
    with pytest.raises(BadInput, match=words):
        audit(function, 1000, **options)


@pytest.mark.parametrize("adapter", ADAPTERS, ids=lambda adapter: adapter.name)
def test_of_the_real_libraries_only_diffprivlib_leaks_in_its_low_bits(adapter):
    if not adapter.installed():
        pytest.skip(f"needs the {adapter.extra} extra")
    result = audit_library(adapter.name, 1, max_calls=30_000, **BUDGET)
    assert codes(result) == ({"audit.float_leak"} if adapter.name == "diffprivlib" else set())
    assert result.fit.passed
    assert result.fit.scale == pytest.approx(1, rel=0.2)

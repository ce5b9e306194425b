"""Twelve months, appended one at a time."""

from fractions import Fraction

import numpy as np
import pytest

from tests.governance.team import refusal
from tests.periods.visits import count, hospital, visits

MONTHS = [f"2026-{month:02}" for month in range(1, 13)]
DELTA, FOR_KEYS, ORDER = 1e-6, 2e-7, 20
ORDERS = 1 + np.logspace(-2, 3, 200_001)


def conversion(order):
    """Canonne, Kamath and Steinke 2020, Proposition 12, in the form that the paper gives."""
    return (np.log(1 / (DELTA - FOR_KEYS)) + (order - 1) * np.log(1 - 1 / order) - np.log(order)) / (order - 1)


def expected_total(rule, months):
    """The (ε, δ) of this many budgets of ε 1."""
    if rule == "basic":
        return months, months * DELTA
    delta = DELTA - FOR_KEYS + months * FOR_KEYS
    if rule == "renyi":
        return months * (1 - conversion(ORDER)) + conversion(ORDER), delta
    rho = np.max((1 - conversion(ORDERS)) / ORDERS)
    return np.min(ORDERS * months * rho + conversion(ORDERS)), delta


@pytest.mark.parametrize(
    ("rule", "settings"),
    [("basic", {}), ("zcdp", {"threshold_delta": FOR_KEYS}), ("renyi", {"threshold_delta": FOR_KEYS, "order": ORDER})],
)
def test_each_month_is_charged_once_and_the_total_follows_the_rule(workspace, rule, settings):
    dataset = workspace.register(hospital(visits(1), delta=DELTA, accounting=rule, **settings))
    queries = [count(month, share=1, noise="laplace") for month in MONTHS]
    first_answers = []
    for number, (month, query) in enumerate(zip(MONTHS, queries, strict=True), 1):
        if number > 1:
            assert dataset.steward.update(visits(number)).periods == (month,)
            assert "budget.exceeded" in refusal(dataset.release, count(MONTHS[number - 2], 0.01, noise="laplace"))
            # A month that is open, but not released, is no part of the total.
            assert dataset.lifetime().count == number - 1
        release = dataset.release(query)
        assert not release.replayed
        first_answers.append(release.rows)
        lifetime = dataset.lifetime()
        assert (float(lifetime.epsilon), float(lifetime.delta)) == pytest.approx(expected_total(rule, number), rel=1e-6)

    again = dataset.release_all(queries)
    assert [(release.replayed, release.rows) for release in again] == [(True, rows) for rows in first_answers]
    assert [entry.period for entry in dataset.entries() if entry.cost] == MONTHS
    assert [each.balance.share_spent for each in dataset.periods()] == pytest.approx([1] * 12)
    assert (dataset.version, dataset.fault()) == (12, None)


def test_the_guarantee_counts_whole_budgets_and_what_is_spent_stands_apart(workspace):
    dataset = workspace.register(hospital(visits(1, 2, 3)))
    dataset.release_all([count("2026-01", 0.1), count("2026-03", 0.2)])
    lifetime = dataset.lifetime()
    assert (lifetime.periods, lifetime.epsilon, lifetime.spent.amount) == (("2026-01", "2026-03"), 2, Fraction(3, 10))
    assert [dataset.balance(period).share_spent for period in ("2026-01", "2026-02", None)] == [0.1, 0, 0.2]

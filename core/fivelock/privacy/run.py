"""Running a plan. A release and a simulation take this same path, with different samplers."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fivelock.privacy.answer import Answer, Row
from fivelock.privacy.context import Context
from fivelock.privacy.experiments.rounds import run_experiment
from fivelock.privacy.meter import Meter
from fivelock.privacy.models.training import run_model
from fivelock.privacy.noise import Floats, Sampler
from fivelock.privacy.periods import confined
from fivelock.privacy.plan import Plan
from fivelock.privacy.settle import Settling, declared_setting
from fivelock.privacy.statistics import STATISTICS, measures_of, size_statistic
from fivelock.privacy.statistics.base import Estimate, Estimates, Setting
from fivelock.privacy.totals import Source
from fivelock.spec.query import Query, StatisticName


def run(plan: Plan, query: Query, context: Context, source: Source, sampler: Sampler) -> Answer:
    meter = Meter(plan, confined(source, query, context), sampler)
    if query.experiment:
        return run_experiment(query, context, meter)
    if query.model:
        return run_model(query, context, meter)
    settled = Settling(query, context, meter, declared_setting(plan.limits, query, context)).run()
    estimates = measure(query, context, settled.setting, meter, settled.answerable)
    # A total that lost too much to its cap is precise, but not about the question that was asked.
    lossy = settled.cut > context.policy.reliable_error
    doubted = {name for name in estimates if settled.guessed or (lossy and STATISTICS[name].is_total)}
    rows = tuple(rows_of(query, context, settled.setting, estimates, doubted))
    notes = [*settled.notes, *(estimate.note for each in estimates.values() for estimate in each if estimate.note)]
    if any(row.hidden for row in rows):
        notes.append(f"Groups whose noisy size is below {query.hide_below:,} are hidden.")
    return Answer(rows, tuple(meter.measurements), settled.chosen, tuple(dict.fromkeys(notes)))


def measure(query: Query, context: Context, setting: Setting, meter: Meter, answerable: bool = True) -> Estimates:
    estimates: dict[StatisticName, Sequence[Estimate]] = {}
    for taken, names in measures_of(query, context).items():
        if setting.scope.size and (answerable or "bounds" not in taken.needs(names)):
            every = taken.take(names, query, setting, meter)
            estimates.update({name: every[name] for name in names})
        else:
            nothing = np.full(setting.scope.size, np.nan)
            for name in names:
                estimates[name] = [Estimate(nothing, q=q) for q in (query.quantiles if name == "quantile" else [None])]
    return estimates


def _number(values: Floats | None, index: int) -> float | None:
    return None if values is None or math.isnan(values[index]) else float(values[index]) + 0.0


def rows_of(
    query: Query, context: Context, setting: Setting, estimates: Estimates, doubted: set[StatisticName]
) -> Iterator[Row]:
    sizes = estimates[size_statistic(query, context)][0].value if query.hide_below else None
    for index, group in enumerate(setting.scope.labels()):
        hidden = isinstance(sizes, np.ndarray) and bool(sizes[index] < (query.hide_below or 0))
        for name in query.statistics:
            for estimate in estimates[name]:
                yield _row(
                    group, name, estimate, index, hidden, 0 if name in doubted else context.policy.reliable_error
                )


def _row(
    group: Mapping[str, str], name: StatisticName, estimate: Estimate, index: int, hidden: bool, tolerance: float
) -> Row:
    value = _number(estimate.value, index) if isinstance(estimate.value, np.ndarray) else estimate.value[index]
    if hidden or value is None:
        return Row(dict(group), name, None, None, None, False, estimate.q, estimate.bin, hidden, term=estimate.term)
    low, high = _number(estimate.low, index), _number(estimate.high, index)
    if estimate.reliable is not None:
        reliable = bool(estimate.reliable[index])
    else:
        reliable = low is not None and high is not None and (high - low) / 2 <= tolerance * abs(float(value))
        reliable = reliable and (estimate.informed is None or bool(estimate.informed[index]))
    return Row(
        dict(group),
        name,
        value,
        low,
        high,
        reliable and tolerance > 0,
        estimate.q,
        estimate.bin,
        False,
        estimate.margin,
        estimate.term,
    )

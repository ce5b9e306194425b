"""The noisy totals of a custom statistic. The cap is Fivelock's own, and no code of the package runs here."""

from dataclasses import replace

import numpy as np

from fivelock.privacy.meter import Meter
from fivelock.privacy.statistics.base import Estimates, Measure, Names, Setting, Want, total
from fivelock.privacy.totals import Norm, Sums
from fivelock.spec.custom import faulty
from fivelock.spec.query import Query


def _totals(names: Names, query: Query, setting: Setting, meter: Meter) -> Estimates:
    if (definition := setting.custom) is None or definition.digest != meter.plan.definition:
        raise faulty(query.custom.name if query.custom else "", "it gives other totals each time that it is asked.")
    vector, norm = definition.vector, _norm(meter)
    cap = vector.cap(setting.rows.limit * len(vector.terms) ** (1 / norm), norm)
    reading = meter.noisy("custom", Sums(setting.scope, vector, cap, setting.rows), vector.step)
    weights = np.diag(definition.sizes)
    return {
        "custom": [
            replace(total(reading, weights[at]), term=f"total {name}") for at, name in enumerate(definition.totals)
        ]
    }


def _norm(meter: Meter) -> Norm:
    return 1 if meter.plan.family == "laplace" else 2


CUSTOM = Measure(lambda _: {"rows"}, lambda *_: [Want("custom", 4)], _totals)

"""A table that is invented from declarations alone. It resembles the real one in nothing that they do not state."""

import zlib
from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fivelock.spec.columns import Column
from fivelock.spec.keys import label

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS_EACH = 4
_UNKNOWN_BOUNDS = (0.0, 100.0)
_PRIVATE_LABELS = tuple(f"made-up {letter}" for letter in "abcdef")


def made_up(
    columns: Mapping[str, Column], units: int, *, one_row_each: bool, labels: Mapping[str, Sequence[str]]
) -> "pd.DataFrame":
    """Text cells: `unit`, then `c0`, `c1` and so on for the columns. `labels` adds to a private column's made-up ones.

    The same declarations give the same rows, so that two answers differ by their noise alone. Groups are of uneven
    sizes and numbers lean low, as real ones do. One hidden trait of each unit ties its columns loosely together.
    """
    import pandas as pd

    random = np.random.default_rng(0)
    trait = random.normal(size=units)
    unit = np.repeat(np.arange(units), 1 if one_row_each else random.integers(1, _MOST_ROWS_EACH + 1, units))
    cells = {"unit": unit.astype(str)}
    for index, (name, column) in enumerate(columns.items()):
        random = np.random.default_rng(zlib.crc32(name.encode(errors="replace")))
        if column.dates:
            cells[f"c{index}"] = _days(column.dates, len(unit), random)
        elif column.bounds:
            bounds = _UNKNOWN_BOUNDS if isinstance(column.bounds, str) else column.bounds
            cells[f"c{index}"] = _numbers(bounds, _places(trait[unit], random))
        else:
            keys = column.keys if isinstance(column.keys, tuple) else (*labels.get(name, ()), *_PRIVATE_LABELS)
            # A unit keeps one label in all its rows, as it would keep its sex, or its arm of an experiment.
            cells[f"c{index}"] = _labels([label(key) for key in keys], _places(trait, random))[unit]
    return pd.DataFrame(cells)


def _places(trait: NDArray[np.float64], random: np.random.Generator) -> NDArray[np.float64]:
    """Spread evenly from 0 to 1, and somewhat higher where the trait is."""
    order = np.argsort(np.argsort(trait + 1.5 * random.normal(size=len(trait))))
    return (order + 0.5) / len(trait)


def _numbers(bounds: tuple[float, float], places: NDArray[np.float64]) -> NDArray[np.str_]:
    low, high = bounds
    values = low + (high - low) * (1 - (1 - places) ** 0.4)
    # Bounds of 0 and 1 mostly stand for no and yes.
    if low.is_integer() and high.is_integer() and (bounds == (0, 1) or high - low >= 10):
        values = np.rint(values)
    return values.astype(str)


def _labels(texts: Sequence[str], places: NDArray[np.float64]) -> NDArray[np.object_]:
    # Two groups are alike in size, as the arms of an experiment are.
    weights = np.geomspace(1, 0.1 if len(texts) > 2 else 1, len(texts))
    return np.array(texts, dtype=object)[np.searchsorted(np.cumsum(weights / weights.sum())[:-1], places)]


def _days(dates: tuple[date, date], rows: int, random: np.random.Generator) -> NDArray[np.str_]:
    days: NDArray[np.datetime64] = np.datetime64(dates[0]) + random.integers(0, (dates[1] - dates[0]).days + 1, rows)
    return days.astype(str)

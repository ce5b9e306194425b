"""Months, quarters and years: their names, and their first and last days.

Names of one length sort in the order of time.
"""

import calendar
import re
from datetime import date
from typing import Literal, TypeAlias

from fivelock.spec.columns import Column
from fivelock.spec.model import Declaration

Every: TypeAlias = Literal["month", "quarter", "year"]

MONTHS: dict[Every, int] = {"month": 1, "quarter": 3, "year": 12}
EXAMPLES: dict[Every, str] = {"month": "2026-01", "quarter": "2026-Q1", "year": "2026"}

_NAME = re.compile(r"(?!0000)[0-9]{4}(-(0[1-9]|1[0-2]|Q[1-4]))?")


class BudgetPeriod(Declaration):
    """`period` under `[budget]`: the budget holds anew for each month, quarter or year of a date column."""

    column: str
    every: Every


class PeriodColumn(Column):
    """The date column that a budget's periods follow.

    The mark travels with the columns, so that whoever makes a scope from them confines it to the query's period.
    """

    every: Every


def parse(value: object) -> str:
    """A period's name in its one spelling. Raises `ValueError`."""
    name = str(value).strip().upper() if isinstance(value, str | int) else ""
    if not _NAME.fullmatch(name):
        raise ValueError(f'must be a month, quarter or year, written as "2026-01", "2026-Q1" or "2026", not {value!r}')
    return name


def name_of(day: date, every: Every) -> str:
    """The period that holds this day."""
    part = {"month": f"-{day.month:02}", "quarter": f"-Q{(day.month + 2) // 3}", "year": ""}[every]
    return f"{day.year:04}{part}"


def length_of(name: str) -> Every:
    return "quarter" if "Q" in name else "month" if "-" in name else "year"


def first_day(name: str) -> date:
    year, _, part = name.partition("-")
    return date(int(year), (int(part.lstrip("Q") or 1) - 1) * MONTHS[length_of(name)] + 1, 1)


def last_day(name: str) -> date:
    first = first_day(name)
    month = first.month + MONTHS[length_of(name)] - 1
    return date(first.year, month, calendar.monthrange(first.year, month)[1])

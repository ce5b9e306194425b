"""Page one, which must stay one page however much there is to say."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from fivelock.report.guarantee import Guarantee
from fivelock.report.summary import Point
from fivelock.spec.findings import Status

# Measured against report.css: the lines that headings, lights and gauge leave, and the letters that a line holds.
_LINES = 26
_LETTERS = 105
_LONGEST = 240


@dataclass(frozen=True)
class Brief:
    """An open finding in a line or two."""

    status: Status
    heading: str
    message: str


def briefs(points: Sequence[Point], guarantee: Guarantee, worst_served: str) -> tuple[Brief, ...]:
    """As many of the open findings as fit below the rest, and at least one."""
    total, *sentences = astuple(guarantee)
    room = _LINES - 1.5 * _lines(total, 0.6) - sum(_lines(text) for text in (*sentences, worst_served))
    fitting: list[Brief] = []
    for brief in map(_brief, points):
        room -= _lines(f"{brief.heading} {brief.message}", 0.93) + 0.5
        if room < 0 and fitting:
            break
        fitting.append(brief)
    return tuple(fitting)


def _brief(point: Point) -> Brief:
    latest = point.wordings[0]
    heading = ", ".join(filter(None, [point.lock, point.releases, "overridden" * (point.override is not None)]))
    message = f"In {latest.releases}: {latest.message}" if len(point.wordings) > 1 else latest.message
    return Brief(point.status, f"{heading}.", message if len(message) <= _LONGEST else f"{message[:_LONGEST]}…")


def _lines(text: str, width: float = 1.0) -> int:
    letters = sum(
        2.2 if unicodedata.east_asian_width(letter) in "WF" else 1.6 if letter.isupper() else 1 for letter in text
    )
    return math.ceil(letters / (_LETTERS * width))

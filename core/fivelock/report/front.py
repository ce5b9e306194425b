"""Page one, which must stay one page however much there is to say."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from fivelock.report.evidence import Evidence
from fivelock.report.guarantee import Guarantee
from fivelock.report.summary import Point
from fivelock.spec.findings import Status

# Measured against report.css: the lines that headings, lights and gauge leave, and the letters that a line holds.
_LINES = {"A4": 27, "Letter": 23}
_LETTERS = 105
_LONGEST = 240
_SPARE = 2.5  # lines, since a count of letters can miss where a line breaks


@dataclass(frozen=True)
class Brief:
    """An open finding in a line or two."""

    status: Status
    heading: str
    message: str


@dataclass(frozen=True)
class Front:
    briefs: tuple[Brief, ...]
    """As many of the open findings as fit below the rest, and at least one."""
    crowded: bool
    """Even that needs smaller type."""


def front(evidence: Evidence, points: Sequence[Point], guarantee: Guarantee, paragraphs: Sequence[str]) -> Front:
    total, *sentences = astuple(guarantee)
    letterhead = evidence.letterhead
    room: float = _LINES[evidence.options.paper] - 2.5 * bool(letterhead.logo or letterhead.organisation)
    room -= 1.5 * _lines(total, 0.6) + sum(_lines(text) for text in sentences) + bool(evidence.options.period)
    room -= sum(_lines(text, 0.95) + 0.3 for text in paragraphs if text)
    fitting: list[Brief] = []
    for brief in map(_brief, points):
        needed = _lines(f"{brief.heading} {brief.message}", 0.93) + 0.5
        if needed > room - _SPARE and fitting:
            break
        room -= needed
        fitting.append(brief)
    return Front(tuple(fitting), crowded=room < _SPARE)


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

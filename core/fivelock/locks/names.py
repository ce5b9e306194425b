"""What a column's name suggests, by the reference table in `fivelock_data`."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache

from fivelock.spec.model import Declaration
from fivelock_data import REFERENCE


class Range(Declaration):
    """The values that a kind of quantity can take."""

    what: str
    names: tuple[str, ...]
    unless: tuple[str, ...] = ()
    low: float
    high: float


class _Reference(Declaration):
    not_identifiers: tuple[str, ...]
    row_numbers: tuple[str, ...]
    traits: tuple[str, ...]
    identifiers: dict[str, tuple[str, ...]]
    special_categories: dict[str, tuple[str, ...]]
    ranges: tuple[Range, ...]


@cache
def _reference() -> _Reference:
    return _Reference.parse(tomllib.loads(REFERENCE.read_text(encoding="utf-8")))


def _words(name: str) -> str:
    return re.sub(r"[\W\d_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).casefold().strip()


def _mentions(name: str, phrases: Iterable[str]) -> bool:
    padded = f" {_words(name)} "
    return any(f" {phrase} " in padded for phrase in phrases)


def _kind(name: str, kinds: Mapping[str, tuple[str, ...]]) -> str | None:
    return next((kind for kind, phrases in kinds.items() if _mentions(name, phrases)), None)


def identifier(name: str) -> str | None:
    """The direct identifier that the column seems to hold, such as "an email address"."""
    return None if _mentions(name, _reference().not_identifiers) else _kind(name, _reference().identifiers)


def special_category(name: str) -> str | None:
    return _kind(name, _reference().special_categories)


def is_trait(name: str) -> bool:
    """Whether the column seems to describe people in a way that fairness is judged by."""
    return _mentions(name, _reference().traits) or special_category(name) is not None


def is_row_number(name: str) -> bool:
    return name.strip() == "#" or _words(name) in _reference().row_numbers


def plausible_range(name: str) -> Range | None:
    ranges = _reference().ranges
    return next((each for each in ranges if _mentions(name, each.names) and not _mentions(name, each.unless)), None)

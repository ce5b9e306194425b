"""The hash that ties an approval to what was approved. Ledgers hold these, so equal facts must keep their hash."""

import dataclasses
import hashlib
from collections.abc import Iterator

from pydantic import BaseModel

_ALWAYS = {
    "Plan": ("conversion_delta",),
    "Step": ("delta",),
    "Limits": ("bounds", "max_rows", "max_groups", "max_total"),
    "Cost": ("amount", "delta"),
    "Account": ("order",),
    "Budget": ("delta", "accounting", "threshold_delta", "order"),
}
"""The fields that version 0.1.0 hashed even at their defaults. This never grows."""


def mark(*facts: object) -> str:
    """Equal only where every fact is. They are frozen values, whose text is the same in every process.

    A field at its default is left out, so that adding one changes no mark that is on record.
    """
    return hashlib.sha256(_text(facts).encode()).hexdigest()


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))}{',' * (len(value) == 1)})"
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if not isinstance(value, BaseModel) and not dataclasses.is_dataclass(value):
        return ascii(value)
    kind = type(value).__name__
    shown = [
        f"{name}={_text(getattr(value, name))}"
        for name, default in _defaults(value)
        if name in _ALWAYS.get(kind, ()) or getattr(value, name) != default
    ]
    return f"{kind}({', '.join(shown)})"


def _defaults(value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, BaseModel):
        for name, info in type(value).model_fields.items():
            yield name, info.get_default(call_default_factory=True)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            factory = field.default_factory
            yield field.name, field.default if factory is dataclasses.MISSING else factory()

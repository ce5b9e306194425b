"""The two ways in which Fivelock says no. After either, nothing has been charged or lost."""

from collections.abc import Iterable
from difflib import get_close_matches

from fivelock.spec.findings import Finding


class BadInput(ValueError):
    """A file, field or argument cannot be used. The message names it and the fix."""


class Refused(Exception):
    """The request is well formed, but a lock is red."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        return "\n".join(f"{finding.message} {finding.fix}".strip() for finding in self.findings)


class Pending(Refused):
    """The request waits for an officer. `id` names it."""

    def __init__(self, findings: Iterable[Finding], id: str) -> None:
        super().__init__(findings)
        self.id = id
        self.args = (self.findings, id)


def red(code: str, message: str, fix: str) -> Refused:
    """The refusal that one red finding makes."""
    return Refused([Finding(code, "red", message, fix)])


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that helps someone who wrote `name` where one of `known` belongs."""
    names = {candidate.casefold(): candidate for candidate in known}
    if close := get_close_matches(name.casefold(), names, n=1):
        return f'Did you mean "{names[close[0]]}"?'
    shown = ", ".join(f'"{candidate}"' for candidate in list(names.values())[:20])
    return f"Choose from {shown}{', …' if len(names) > 20 else '.'}" if names else "There are none yet."

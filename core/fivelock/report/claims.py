"""Releases made elsewhere, as the report shows them. Nothing about them is evidenced but that they were charged."""

from collections.abc import Sequence
from dataclasses import dataclass

from fivelock.spec.findings import Finding
from fivelock.workspace import Receipt

_MOST_SHOWN = 200


@dataclass(frozen=True)
class Elsewhere:
    numbered: tuple[tuple[int, Receipt], ...]
    """The latest of them."""
    left_out: int
    cautions: tuple[Finding, ...]
    """What is known of the libraries, each once."""


def elsewhere(numbered: Sequence[tuple[int, Receipt]]) -> Elsewhere:
    findings = (finding for _, receipt in numbered for light in receipt.lights for finding in light.findings)
    about_libraries = (
        "mechanism.library_leaks",
        "mechanism.library_audited",
        "mechanism.float_noise",
        "data.row_count_public",
    )
    cautions = {each.message: each for each in findings if each.code.startswith(about_libraries)}
    return Elsewhere(tuple(numbered[-_MOST_SHOWN:]), max(len(numbered) - _MOST_SHOWN, 0), tuple(cautions.values()))

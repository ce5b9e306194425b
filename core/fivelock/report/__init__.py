"""The report: a dataset's public evidence, through Jinja, to HTML and PDF. The caller records the export."""

from typing import TYPE_CHECKING

from fivelock.report.pdf import pdf_problem, signed_pdf
from fivelock.spec.errors import BadInput

if TYPE_CHECKING:
    from fivelock.report.evidence import Evidence
    from fivelock.workspace import Dataset

__all__ = ["pdf_problem", "render_html", "render_pdf"]


def render_html(dataset: "Dataset", confidential: bool = False) -> str:
    """One self-contained page. The confidential edition is a steward's look at the rows, which the ledger records."""
    return _written(dataset, confidential)[0]


def _written(dataset: "Dataset", confidential: bool) -> tuple[str, "Evidence"]:
    from fivelock.report.document import to_html
    from fivelock.report.evidence import gather
    from fivelock.report.steward import look

    # The look comes first, so that the report's own ledger shows it.
    annex = look(dataset) if confidential else None
    evidence = gather(dataset)
    return to_html(evidence, annex), evidence


def render_pdf(dataset: "Dataset", confidential: bool = False) -> bytes:
    """Raises BadInput, before any look is recorded, where `pdf_problem` finds one."""
    if problem := pdf_problem():
        raise BadInput(problem)
    return signed_pdf(*_written(dataset, confidential), dataset)

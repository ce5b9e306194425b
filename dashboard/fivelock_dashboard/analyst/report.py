"""Report: the evidence, for someone who was not there."""

from functools import partial

import streamlit as st

from fivelock.report import pdf_problem, render_html, render_pdf
from fivelock.workspace import Dataset
from fivelock_dashboard.analyst.words import file_name
from fivelock_dashboard.session import needed_dataset
from fivelock_dashboard.widgets import plain


def page() -> None:
    st.title("Report", anchor=False)
    if (dataset := needed_dataset()) is None:
        return
    count = len(dataset.releases())
    st.markdown(
        "One document for a privacy officer or an auditor. It holds public facts only, so it is safe to pass on, "
        "and making it costs no budget. It shows:\n"
        "- the guarantee, in plain words, and who is protected\n"
        "- the budget, and how much of it is spent\n"
        f"- every release ({count or 'none'} so far), with its five lights, its numbers and their intervals\n"
        "- the ledger, and all that lies outside the guarantee"
    )
    problem = pdf_problem()
    if problem:
        st.warning(plain(problem), icon=":material/warning:")
    with st.container(horizontal=True):
        if not problem:
            _download(dataset, "PDF", "application/pdf", primary=True)
        _download(dataset, "HTML", "text/html", primary=bool(problem))
    st.caption("It takes a few seconds to make. The ledger records each export.")

    st.subheader("Outside the guarantee", anchor=False)
    if disclosures := dataset.disclosures():
        st.markdown("The report discloses these, because the noise does not cover them.")
        st.markdown("\n".join(f"- {plain(sentence)}" for sentence in disclosures))
    else:
        st.markdown("Nothing. No steward has looked at the rows here, or taken a setting from them.")


def _download(dataset: Dataset, kind: str, mime: str, primary: bool) -> None:
    st.download_button(
        f"Download the {kind} report",
        partial(_export, dataset, kind),
        file_name(f"{dataset.name} report", f".{kind.lower()}"),
        mime,
        on_click="ignore",
        type="primary" if primary else "secondary",
        icon=":material/download:",
    )


def _export(dataset: Dataset, kind: str) -> bytes:
    content = render_pdf(dataset) if kind == "PDF" else render_html(dataset).encode()
    dataset.record_export(f"the report as {kind}")
    return content

"""The links by which other pages lead to saved analyses."""

import streamlit as st

from fivelock.workspace import Dataset
from fivelock_dashboard.navigation import go_to, page_at
from fivelock_dashboard.widgets import plain

WANTED = "saved.wanted"
"""The name of the analysis that the page is to open on."""
_MOST_OFFERED = 4


def offer_saving(label: str) -> None:
    st.page_link(page_at("saved"), label=label, icon=":material/bookmark_add:")


def offer_reruns(dataset: Dataset) -> None:
    """For the analyses that have not been released on the latest period or version."""
    periods, saved = dataset.periods(), dataset.saved
    latest = periods[-1].name if periods else f"Version {dataset.version}"
    when = latest if periods else latest.lower()
    due = [
        analysis.name
        for analysis, trends in saved.trends(dataset.releases())
        if any(latest not in trend.steps for trend in trends)
    ]
    if not due:
        return
    with st.container(horizontal=True):
        for name in due[:_MOST_OFFERED]:
            if st.button(f"Go to “{plain(name)}”, to rerun it on {when}", icon=":material/replay:"):
                st.session_state[WANTED] = name
                go_to("saved")

"""The workspace, and the dataset that this browser tab has open. No balance or answer is kept here."""

import os
from functools import cache
from typing import TYPE_CHECKING, NoReturn

import streamlit as st

from fivelock_dashboard.navigation import go_to, page_at

if TYPE_CHECKING:
    from fivelock.workspace import Dataset, Workspace

_DATASET = "dataset"


@cache
def _workspace_in(folder: str | None) -> "Workspace":
    from fivelock.workspace import Workspace

    return Workspace(folder)


def workspace() -> "Workspace":
    return _workspace_in(os.environ.get("FIVELOCK_HOME") or None)


def current_dataset() -> "Dataset | None":
    # A change of page empties the URL and a reload empties the session, so each restores the other.
    name = st.query_params.get(_DATASET) or st.session_state.get(_DATASET)
    if name is None or name not in workspace().names():
        return None
    st.session_state[_DATASET] = name
    if st.query_params.get(_DATASET) != name:
        st.query_params[_DATASET] = name
    return workspace().dataset(name)


def needed_dataset() -> "Dataset | None":
    """The open dataset. Where there is none, the page is told what to do next."""
    dataset = current_dataset()
    if dataset is None:
        st.info("No dataset is open. Open the demo, or add a table of your own.", icon=":material/info:")
        st.page_link(page_at("start"), label="Go to Start")
    return dataset


def open_dataset(name: str) -> NoReturn:
    """Select a dataset and go to the Ask page."""
    st.session_state[_DATASET] = name
    go_to("ask")

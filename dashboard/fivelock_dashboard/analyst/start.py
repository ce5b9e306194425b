"""Start: open the demo, a table of one's own, or a dataset from before."""

import streamlit as st

from fivelock_dashboard.navigation import go_to


def page() -> None:
    st.title("Ask about people without exposing anyone")
    if st.button("Add your own table"):
        go_to("add-table")

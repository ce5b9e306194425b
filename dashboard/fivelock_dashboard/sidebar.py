"""What stands beside every page: the dataset, who is protected, and the budget."""

from html import escape
from typing import TYPE_CHECKING

import streamlit as st

from fivelock_dashboard.gauge import show_gauge
from fivelock_dashboard.periods import protection
from fivelock_dashboard.session import current_dataset
from fivelock_dashboard.widgets import plain

if TYPE_CHECKING:
    from fivelock.workspace import Dataset


def protection_words(dataset: "Dataset") -> str:
    if by_period := protection(dataset):
        return by_period
    about = dataset.spec.dataset
    known_by = f"by the column “{about.unit}”" if about.unit else "at one row each"
    return f"Protects each {about.unit_name}, {known_by}."


def protected(dataset: "Dataset") -> str:
    """Markdown that says who is protected."""
    return plain(protection_words(dataset))


def show_open_dataset() -> None:
    """In the sidebar, and in two lines at the top, which the style sheet shows only while the sidebar is shut."""
    strip = st.container(key="strip")
    if (dataset := current_dataset()) is None:
        st.sidebar.caption("No dataset is open.")
        strip.html("<div>No dataset is open.</div>")
        return
    from fivelock.charts.labels import percent

    balance, about, frozen, deleted = dataset.balance(), dataset.spec.dataset, dataset.frozen, dataset.deleted
    latest = "".join(f" in {each.name}" for each in dataset.periods()[-1:])
    left, who = f"Budget left{latest}: {percent(max(1 - balance.share_spent, 0))}", protection_words(dataset)
    with st.sidebar:
        st.markdown(f"**{plain(about.name)}**  \n{plain(who)}")
        if frozen:
            st.markdown(":red-badge[:material/ac_unit: Frozen by an officer]", help=plain(frozen))
        if deleted:
            st.markdown(":gray-badge[:material/delete: Its rows are deleted]")
        show_gauge(balance.share_spent)
        words, own = balance.account.words, dataset.available()
        limited = own != balance.left and dataset.roles - {"officer"}
        yours = f"  \nOpen to you: {percent(balance.share(own))}" if limited else ""
        st.caption(left + yours, help=f"That is {words(balance.left)}, of {words(balance.account.total)}.")
    state = " · Frozen" if frozen else " · Its rows are deleted" if deleted else ""
    strip.html(f"<div>{left}{state} · <strong>{escape(about.name)}</strong></div><div>{escape(who)}</div>")

"""What stands beside every page: the dataset, who is protected, and the budget."""

from html import escape
from typing import TYPE_CHECKING

import streamlit as st

from fivelock_dashboard.gauge import show_gauge
from fivelock_dashboard.periods import budget_name, protection
from fivelock_dashboard.session import current_dataset
from fivelock_dashboard.widgets import plain

if TYPE_CHECKING:
    from fivelock.workspace import Dataset


def protected(dataset: "Dataset") -> str:
    """Markdown that says who is protected."""
    if by_period := protection(dataset):
        return plain(by_period)
    about = dataset.spec.dataset
    known_by = f"by the column {plain(f'“{about.unit}”')}" if about.unit else "at one row each"
    return f"Protects each {plain(about.unit_name)}, {known_by}."


def show_sidebar() -> None:
    dataset = current_dataset()
    if dataset is None:
        st.caption("No dataset is open.")
        return
    from fivelock.charts.labels import percent

    balance, about = dataset.balance(), dataset.spec.dataset
    st.markdown(f"**{plain(about.name)}**  \n{protected(dataset)}")
    if dataset.frozen:
        st.markdown(":red-badge[:material/ac_unit: Frozen by an officer]", help=plain(dataset.frozen))
    if dataset.deleted:
        st.markdown(":gray-badge[:material/delete: Its rows are deleted]")
    show_gauge(balance.share_spent)
    words, own = balance.account.words, dataset.available()
    yours = (
        f"  \nOpen to you: {percent(balance.share(own))}" if own != balance.left and dataset.roles - {"officer"} else ""
    )
    exact = f"That is {words(balance.left)}, of {words(balance.account.total)}."
    latest = "".join(f" in {each.name}" for each in dataset.periods()[-1:])
    st.caption(f"Budget left{latest}: {percent(max(1 - balance.share_spent, 0))}{yours}", help=exact)


def show_strip() -> None:
    """The same in two lines at the top, which the style sheet shows only while the sidebar is shut."""
    with st.container(key="strip"):
        if (dataset := current_dataset()) is None:
            return
        from fivelock.charts.labels import percent

        about, left = dataset.spec.dataset, percent(max(1 - dataset.balance().share_spent, 0))
        state = " · Frozen" if dataset.frozen else " · Its rows are deleted" if dataset.deleted else ""
        who = protection(dataset) or f"Each {about.unit_name} is protected"
        st.html(
            f"<div><strong>{escape(about.name)}</strong>{state}</div>"
            f"<div>{left} of {budget_name(dataset)} is left · {escape(who)}</div>"
        )

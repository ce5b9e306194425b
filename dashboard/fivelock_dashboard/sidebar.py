"""What stands beside every page: the dataset, who is protected, and the budget."""

import streamlit as st

from fivelock.spec.dataset import About
from fivelock_dashboard.session import current_dataset
from fivelock_dashboard.widgets import plain


def protected(about: About) -> str:
    """Markdown that says who is protected."""
    known_by = f"by the column {plain(f'“{about.unit}”')}" if about.unit else "at one row each"
    return f"Protects each {plain(about.unit_name)}, {known_by}."


def show_sidebar() -> None:
    dataset = current_dataset()
    if dataset is None:
        st.caption("No dataset is open.")
        return
    from fivelock.charts import gauge

    balance, about = dataset.balance(), dataset.spec.dataset
    st.markdown(f"**{plain(about.name)}**  \n{protected(about)}")
    if dataset.frozen:
        st.markdown(":red-badge[:material/ac_unit: Frozen by an officer]", help=plain(dataset.frozen))
    if dataset.deleted:
        st.markdown(":gray-badge[:material/delete: Its rows are deleted]")
    st.altair_chart(gauge(balance.share_spent), width="stretch")
    words, own = balance.account.words, dataset.available()
    yours = f"  \nOpen to you: {words(own)}" if own != balance.left and dataset.roles - {"officer"} else ""
    st.caption(f"Budget left: {words(balance.left)}{yours}")

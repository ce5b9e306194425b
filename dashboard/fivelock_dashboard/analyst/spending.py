"""The button that spends."""

from collections.abc import Sequence
from hashlib import sha256

import streamlit as st

from fivelock.locks import Check
from fivelock.privacy.accounting import Balance, Cost
from fivelock_dashboard.analyst.draft import essence
from fivelock_dashboard.analyst.words import price
from fivelock_dashboard.widgets import plain


def release_button(checks: Sequence[Check], balance: Balance, verb: str = "Release", primary: bool = True) -> bool:
    """True if it was clicked while it stood for these very queries, at this very cost.

    The button's key is made of both. A click that was aimed at another query, because the form was edited in the
    same moment, or the second of a double click, finds no button with its key and does nothing.
    """
    cost = sum((check.cost for check in checks), Cost())
    shown = sha256(repr((verb, [(essence(check.query), check.cost) for check in checks])).encode()).hexdigest()
    refusals = [finding for check in checks for finding in check.refusals]
    if refusals:
        title = verb
    elif all(check.replay for check in checks):
        title = "Show the earlier answer: free"
    else:
        title = f"{verb}: spend {price(cost, balance)}. It cannot be undone."
    clicked = st.button(
        title,
        key=f"release-{shown}",
        type="primary" if primary else "secondary",
        icon=":material/lock:" if refusals else ":material/lock_open:",
        disabled=bool(refusals),
        width="stretch" if primary else "content",
        wrap=True,
    )
    if refusals:
        st.markdown(f":red[**Cannot be released, because a lock is red.**] {plain(refusals[0].message)}")
    return clicked and not refusals

"""Better questions to ask next. Choosing one puts it in the builder, and spends nothing."""

from collections.abc import Sequence

import streamlit as st

from fivelock.locks import Check
from fivelock.privacy.remedies import Remedy
from fivelock.spec.query import Query
from fivelock.workspace import Dataset
from fivelock_dashboard.analyst.draft import Draft
from fivelock_dashboard.analyst.words import price
from fivelock_dashboard.widgets import plain


def show_suggestions(remedies: Sequence[Remedy], check: Check, dataset: Dataset, draft: Draft) -> None:
    balance = dataset.balance()
    offers: list[tuple[str, str, Query]] = [
        (remedy.words, f"Try this: {price(remedy.cost, balance)}", remedy.query)
        for remedy in remedies
        if balance.covers(remedy.cost)
    ]
    if check.bias_check and not (bias := dataset.check(check.bias_check)).refusals:
        words = f"Find out whose {check.query.column} the bounds cut off, group by group."
        offers.append((words, f"Bias check: {price(bias.cost, balance)}", bias.query))
    if not offers:
        return
    st.markdown("#### Ways to a better answer", anchors=False)
    st.caption("Each fills in the form. Nothing is spent until you release.")
    for number, (words, action, query) in enumerate(offers):
        with st.container(border=True, gap="xsmall"):
            st.markdown(plain(words))
            st.button(action, draft.key("suggestion", number), on_click=draft.load, args=(query, check.query))

"""Budget: what is promised, what is spent, and the ledger that proves it."""

import streamlit as st

from fivelock.charts.labels import percent
from fivelock.privacy.accounting import Account
from fivelock.privacy.composition import Steps, total_by_pld, totals_by_rule
from fivelock.privacy.rounding import number
from fivelock.report.guarantee import describe
from fivelock.workspace import Dataset
from fivelock_dashboard.analyst.display import show_table
from fivelock_dashboard.analyst.parts import show_part
from fivelock_dashboard.analyst.words import moment
from fivelock_dashboard.gauge import show_gauge
from fivelock_dashboard.session import needed_dataset
from fivelock_dashboard.widgets import plain

_RULES = {
    "basic": ("Basic", "Costs add up. Best for a few questions."),
    "advanced": ("Advanced", "The classic bound, for comparison."),
    "zcdp": ("zCDP", "Best for many questions, each chosen after seeing the last."),
    "pld": ("Privacy loss distributions", "The tightest, but only for questions all fixed in advance."),
}


def page() -> None:
    st.title("Budget", anchor=False)
    if (dataset := needed_dataset()) is None:
        return
    balance = dataset.balance()
    account, guarantee = balance.account, describe(dataset.spec.dataset, balance)
    st.markdown(
        "The budget limits what all the answers together can reveal, and what is spent never comes back. "
        + plain(guarantee.risk)
    )
    show_gauge(balance.share_spent)
    for place, (title, cost) in zip(
        st.columns(3, border=True),
        {"Total": account.total, "Spent": balance.spent, "Left": balance.left}.items(),
        strict=True,
    ):
        place.metric(title, account.words(cost))
    st.caption(plain(f"The guarantee is {guarantee.total}. {guarantee.who} {guarantee.accounting}"))

    if parts := dataset.allocations():
        st.subheader("Allocations", anchor=False)
    for part in parts:
        with st.container(border=True):
            show_part(part, balance)

    st.subheader("The ledger", anchor=False)
    _show_ledger(dataset, account)
    st.subheader("What would many questions cost?", anchor=False)
    _show_composition(account)


def _show_ledger(dataset: Dataset, account: Account) -> None:
    if fault := dataset.fault():
        st.error(f"**The chain is broken.** {plain(fault)}", icon=":material/link_off:")
    else:
        st.success("**The chain is intact.** Each event carries the hash of the one before it.", icon=":material/link:")
    lines = [
        [
            str(entry.number),
            moment(entry.at),
            entry.actor,
            entry.summary,
            account.words(entry.cost) if entry.cost else "",
            percent(entry.share_spent),
            entry.hash[:8],
        ]
        for entry in reversed(dataset.entries())
    ]
    show_table(["No.", "When", "Who", "What", "Cost", "Spent so far", "Hash"], lines)


def _show_composition(account: Account) -> None:
    first, second, third = st.columns(3)
    times = first.number_input("Questions", 1, 100_000, 100, 10)
    epsilon = second.number_input("ε of each", value=0.1, step=0.05, format="%g")
    delta = third.number_input("δ of the total", value=float(account.delta) or 1e-6, step=1e-6, format="%g")
    steps = Steps(epsilon=epsilon, times=times, delta=delta)
    totals: dict[str, float | None] = {**totals_by_rule(steps), "pld": total_by_pld(steps)}
    lines = [
        [
            title + (" (this ledger)" if rule == account.rule else ""),
            "–" if (total := totals[rule]) is None else number(total),
            use,
        ]
        for rule, (title, use) in _RULES.items()
    ]
    show_table(["Rule", "Total ε", "What it is for"], lines)

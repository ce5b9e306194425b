"""What a query would cost and give, before anything is spent."""

import streamlit as st

from fivelock import charts
from fivelock.locks import Check
from fivelock.locks.mechanism import noise_fit
from fivelock.privacy.answer import Forecast
from fivelock.privacy.noise import Family
from fivelock.workspace import Dataset
from fivelock.workspace.home import Home
from fivelock_dashboard.analyst.display import show_chart
from fivelock_dashboard.analyst.lights import show_checks, show_plan
from fivelock_dashboard.analyst.words import MOST_ERRORS, errors_words, price
from fivelock_dashboard.gauge import show_gauge
from fivelock_dashboard.session import workspace
from fivelock_dashboard.widgets import plain


def show_cost_and_error(check: Check, dataset: Dataset) -> None:
    balance = dataset.balance()
    if check.replay:
        st.info("This question has been answered before, so its answer is free.", icon=":material/history:")
    elif check.plan:
        st.markdown(f"**Cost:** {price(check.cost, balance)} :gray[({balance.account.words(check.cost)})]")
        show_gauge(balance.share_spent, balance.share(check.cost))
    if check.forecast and not check.replay:
        _show_forecast(check.forecast, dataset)


def _show_forecast(forecast: Forecast, dataset: Dataset) -> None:
    about = dataset.spec.dataset
    st.markdown(f"**Expected error:** {plain(errors_words(forecast.typical, about))}")
    assumed = f" **This assumes:** {plain(' '.join(forecast.assumptions))}" if forecast.assumptions else ""
    st.caption(f"Noise stays within this 95% of the time.{assumed}")
    if forecast.threshold is not None:
        st.info(
            f"Groups of fewer than about {forecast.threshold:,} {plain(about.units_name)} will not appear, "
            "because a rare label could itself give someone away.",
            icon=":material/visibility_off:",
        )


def show_details(check: Check, dataset: Dataset) -> None:
    if check.explanation:
        show_plan("What Fivelock will do", check.explanation)
    if (forecast := check.forecast) and (forecast.by_group or len(forecast.typical) > MOST_ERRORS):
        with st.expander("The expected error, number by number"):
            expected = forecast.by_group or forecast.typical
            show_chart(charts.expected_chart(expected, dataset.spec.policy.reliable_error), len(expected))
    show_checks(check.lights)
    if check.plan:
        _show_noise_test(check.plan.family)


def _show_noise_test(family: Family) -> None:
    with (section := st.expander("Lock 3's test of the noise", key="noise_test", on_change="rerun")):
        if section.open:
            st.caption("Noise drawn from the sampler that releases use, against the shape that it must have.")
            fit = noise_fit(family, Home(workspace().folder).cache)
            show_chart(charts.fit_histogram(fit))
            show_chart(charts.fit_qq(fit))

"""The five lights, and what lies behind them."""

from collections.abc import Mapping, Sequence

import streamlit as st

from fivelock.spec.findings import LOCK_TITLES, Light, LockName
from fivelock_dashboard.widgets import badge, said, show_findings

QUESTIONS: Mapping[LockName, str] = {
    "parameters": "Is the privacy promise a meaningful one?",
    "data": "Are the right people protected, and are the columns sound?",
    "mechanism": "Does the noise hold up under test?",
    "budget": "Is there enough budget left?",
    "utility": "Is the answer usable, and for every group?",
}


def show_lights(lights: Sequence[Light]) -> None:
    with st.container(horizontal=True, horizontal_alignment="distribute", border=True, gap="xsmall"):
        for number, light in enumerate(lights, 1):
            st.markdown(f"**{number} {LOCK_TITLES[light.lock]}**  \n{badge(light.status)}", width="content")


def show_concerns(lights: Sequence[Light]) -> None:
    """Every finding that needs attention, red ones first."""
    for status in ("red", "amber"):
        for light in lights:
            found = [finding for finding in light.findings if finding.status == status]
            show_findings(found, LOCK_TITLES[light.lock])


def show_checks(lights: Sequence[Light]) -> None:
    with st.expander("All that the five locks checked"):
        for number, light in enumerate(lights, 1):
            st.markdown(f"**{number} {LOCK_TITLES[light.lock]}.** {QUESTIONS[light.lock]}")
            show_findings(light.findings)


def show_plan(title: str, explanation: Sequence[str]) -> None:
    with st.expander(title):
        st.markdown("\n".join(f"{number}. {said(line)}" for number, line in enumerate(explanation, 1)))

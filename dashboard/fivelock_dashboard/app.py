"""The frame around every page."""

import streamlit as st

from fivelock.spec.errors import BadInput, Refused
from fivelock_dashboard.navigation import menu
from fivelock_dashboard.sidebar import show_sidebar
from fivelock_dashboard.theme import ICON, LOGO, STYLE
from fivelock_dashboard.widgets import show_error


def draw() -> None:
    st.set_page_config(page_icon=str(ICON), layout="wide", initial_sidebar_state=250)
    st.logo(str(LOGO), size="large", icon_image=str(ICON))
    page = st.navigation(menu(), expanded=True)
    st.set_page_config(page_title=f"{page.title} · Fivelock")
    st.html(STYLE)
    try:
        with st.sidebar:
            show_sidebar()
        page.run()
    except (BadInput, Refused) as error:
        show_error(error)


def apologise(_bug: Exception) -> bool:
    """Stands in for a traceback, whose text could quote a cell. Streamlit has logged it by now."""
    with st.container(key="crash"):
        st.error(
            "Something went wrong inside Fivelock. The ledger is safe: an answer is either paid for and kept under "
            "Releases, or not charged at all. The terminal that started Fivelock has the details.",
            icon=":material/error:",
        )
    return True

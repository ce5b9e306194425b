"""Who is at the screen: signing in and out on a server, and the choice of a view on a laptop."""

import logging

import streamlit as st

from fivelock.spec.errors import BadInput
from fivelock_dashboard import keeping
from fivelock_dashboard.session import VIEW, is_server, roles, signed_in, workspace
from fivelock_dashboard.widgets import plain

_VIEWS = {"all": "All three roles", "steward": "Steward", "analyst": "Analyst", "officer": "Officer"}


def is_admitted() -> bool:
    """Whether this visitor may see any page at all."""
    try:
        return not is_server() or (signed_in() is not None and bool(roles()))
    except BadInput:
        return False


def show_door() -> None:
    """All that someone gets who is signed out, or has no role."""
    st.session_state.clear()
    with st.container(horizontal_alignment="center"), st.container(width=560):
        st.space("large")
        try:
            _ask_for_sign_in()
        except BadInput as error:
            _out_of_order(error)


def _ask_for_sign_in() -> None:
    if user := signed_in():
        roles()  # Having none is told apart from a config that cannot be read.
        st.title("You have no role here yet", anchor=False)
        st.markdown("Ask whoever runs this Fivelock for one, then reload the page. They need your id:")
        st.code(user.key, language=None, wrap_lines=True)
        _sign_out()
        return
    st.title("Sign in to Fivelock", anchor=False)
    if "is_logged_in" not in st.user:
        st.info("Sign-in was set up after Fivelock started. Start Fivelock again.", icon=":material/restart_alt:")
        return
    st.markdown("Use your organisation's account. What you can see and do here depends on your role.")
    if st.button("Sign in", type="primary", icon=":material/login:"):
        st.login()


def _out_of_order(error: BadInput) -> None:
    st.title("Fivelock cannot open", anchor=False)
    try:
        own_machine = not is_server()
    except BadInput:
        own_machine = True  # The launcher opens a server's workspace before it listens.
    if own_machine:
        st.error(plain(error), icon=":material/error:")
    else:
        logging.getLogger(__name__).error("%s", error)
        st.error("Its settings need mending. Tell whoever runs it: the server's log says what is wrong.")


def _sign_out() -> None:
    if st.button("Sign out", icon=":material/logout:"):
        keeping.forget()
        st.session_state.clear()
        st.logout()
        st.stop()


def show_account() -> None:
    if user := workspace().user:
        held = ", ".join(role for role in _VIEWS if role in roles())
        st.markdown(f"**{plain(user.name or user.id)}**  \n:gray[Signed in as {held}]")
        _sign_out()
    else:
        hint = "On this machine you hold every role. Choose one to see Fivelock as a colleague with it would."
        st.selectbox(
            "View as", list(_VIEWS), format_func=_VIEWS.__getitem__, key=VIEW, help=hint, persist_state="session"
        )

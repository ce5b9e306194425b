"""Releases: every answer so far, to reopen and download for free."""

from typing import NoReturn

import streamlit as st

from fivelock.charts.labels import percent
from fivelock.spec.files import dump_spec
from fivelock.workspace import Release
from fivelock_dashboard.analyst.display import show_heading
from fivelock_dashboard.analyst.draft import draft_of
from fivelock_dashboard.analyst.result import show_result
from fivelock_dashboard.analyst.words import file_name, moment, title_of
from fivelock_dashboard.navigation import go_to, page_at
from fivelock_dashboard.session import needed_dataset
from fivelock_dashboard.widgets import plain

_CHOSEN = "release"


def open_release(release: Release) -> NoReturn:
    st.session_state[_CHOSEN] = release.id
    go_to("releases")


def page() -> None:
    st.title("Releases", anchor=False)
    if (dataset := needed_dataset()) is None:
        return
    releases = dataset.releases()
    if not releases:
        st.info("Nothing has been released yet. Every answer will be kept here.", icon=":material/info:")
        st.page_link(page_at("ask"), label="Ask a question", icon=":material/arrow_forward:")
        return

    st.markdown("These answers are paid for. Opening or downloading one again is free.")
    by_id = {release.id: release for release in reversed(releases)}
    titles = {
        one.id: f"{number}. {title_of(one.query, dataset.spec.dataset)}" for number, one in enumerate(releases, 1)
    }
    facts, answer = st.columns([2, 3], gap="large")
    with facts:
        release = by_id[st.selectbox("Release", list(by_id), format_func=titles.__getitem__, key=_CHOSEN)]
        _show_facts(release)
        if dataset.roles - {"officer"} and st.button("Start a new question from this one", icon=":material/edit:"):
            draft_of(dataset).load(release.query)
            go_to("ask")
        st.space()
        st.markdown("**The whole analysis as a file**")
        st.caption(
            "The declarations and every released question, to run from the command line. "
            "Write your table's path in it, as its source."
        )
        st.download_button(
            "Download the spec file",
            dump_spec(dataset.spec.replace(queries=[one.query for one in releases]), "your-table.csv"),
            file_name(dataset.name, ".toml"),
            "application/toml",
            on_click="ignore",
            icon=":material/download:",
        )
    with answer:
        show_heading(release.query, dataset.spec.dataset)
        show_result(release, dataset.spec)


def _show_facts(release: Release) -> None:
    facts = {
        "Purpose": release.query.purpose,
        "Released": f"{moment(release.at)}, by {release.actor}",
        "Cost": f"{percent(release.share)} of the budget",
        "Data": f"version {release.version}",
        "Reference": release.id,
    }
    st.markdown("  \n".join(f"**{title}:** {plain(fact)}" for title, fact in facts.items() if fact))

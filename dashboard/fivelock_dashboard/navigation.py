"""The list of pages. A page's module is imported when it is first opened, so that the first screen comes fast."""

from dataclasses import dataclass
from importlib import import_module
from typing import NoReturn

import streamlit as st


@dataclass(frozen=True)
class Place:
    section: str
    title: str
    icon: str
    module: str

    def draw(self) -> None:
        import_module(f"fivelock_dashboard.{self.module}").page()


PLACES = {
    "start": Place("", "Start", "home", "analyst.start"),
    "ask": Place("Analyst", "Ask", "help", "analyst.ask"),
    "batch": Place("Analyst", "Batch", "playlist_add_check", "analyst.batch"),
    "releases": Place("Analyst", "Releases", "table_chart", "analyst.releases"),
    "budget": Place("Analyst", "Budget", "speed", "analyst.budget"),
    "report": Place("Analyst", "Report", "description", "analyst.report"),
    "add-table": Place("Steward", "Add a table", "upload_file", "steward.add_table"),
    "review": Place("Steward", "Review", "visibility_lock", "steward.review"),
    "auditor": Place("Auditor", "Compare libraries", "science", "auditor"),
}
"""By the path in the page's URL."""


def page_at(path: str) -> st.Page:
    place = PLACES[path]
    return st.Page(
        place.draw, title=place.title, icon=f":material/{place.icon}:", url_path=path, default=path == "start"
    )


def menu() -> dict[str, list[st.Page]]:
    sections: dict[str, list[st.Page]] = {}
    for path, place in PLACES.items():
        sections.setdefault(place.section, []).append(page_at(path))
    return sections


def go_to(path: str) -> NoReturn:
    st.switch_page(page_at(path))

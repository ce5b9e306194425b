"""The list of pages. A page's module is imported when it is first opened, so that the first screen comes fast."""

from dataclasses import dataclass
from importlib import import_module
from typing import Literal, NoReturn, TypeAlias

import streamlit as st

from fivelock_dashboard.clicks import answer_late_clicks, start_watching
from fivelock_dashboard.visits import arrive

Right: TypeAlias = Literal["steward", "analyst", "officer", "uploader", "workspace officer"]
_ASKERS: tuple[Right, ...] = ("analyst", "steward")


@dataclass(frozen=True)
class Place:
    section: str
    title: str
    icon: str
    module: str
    needs: tuple[Right, ...] = ()
    """Any one of these. With none, the page is for everyone who has a role."""

    def is_open_to(self, rights: frozenset[Right]) -> bool:
        return not self.needs or not rights.isdisjoint(self.needs)

    def draw(self) -> None:
        arrive(self.module)
        start_watching()
        import_module(f"fivelock_dashboard.{self.module}").page()
        answer_late_clicks()


PLACES = {
    "start": Place("", "Start", "home", "analyst.start"),
    "ask": Place("Analyst", "Ask", "help", "analyst.ask", _ASKERS),
    "batch": Place("Analyst", "Batch", "playlist_add_check", "analyst.batch", _ASKERS),
    "saved": Place("Analyst", "Saved analyses", "bookmarks", "saved.analyses"),
    "requests": Place("Analyst", "Requests", "hourglass_top", "analyst.requests", _ASKERS),
    "releases": Place("Records", "Releases", "table_chart", "analyst.releases"),
    "budget": Place("Records", "Budget", "speed", "analyst.budget"),
    "ledger": Place("Records", "Ledger", "receipt_long", "dpia.ledger"),
    "assessment": Place("Records", "Assessment", "checklist", "dpia.questionnaire"),
    "report": Place("Records", "Report", "description", "analyst.report"),
    "add-table": Place("Steward", "Add a table", "upload_file", "steward.add_table", ("uploader",)),
    "review": Place("Steward", "Review", "visibility_lock", "steward.review", ("steward",)),
    "allocations": Place("Steward", "Allocations", "pie_chart", "steward.allocations", ("steward",)),
    "queue": Place("Officer", "Queue", "inbox", "officer.queue", ("officer",)),
    "overview": Place("Officer", "Overview", "monitoring", "officer.overview", ("officer",)),
    "policy": Place("Officer", "Policy", "policy", "officer.policy", ("workspace officer",)),
    "verify": Place("Auditor", "Verify", "verified", "dpia.verify"),
    "auditor": Place("Auditor", "Compare libraries", "science", "auditor"),
}
"""By the path in the page's URL."""


def page_at(path: str, shown: bool = True) -> st.Page:
    place = PLACES[path]
    return st.Page(
        place.draw,
        title=place.title,
        icon=f":material/{place.icon}:",
        url_path=path,
        default=path == "start",
        visibility="visible" if shown else "hidden",
    )


def menu(rights: frozenset[Right] | None = None) -> dict[str, list[st.Page]]:
    """A page that is not for this user is hidden, not left out, so that a link to it can be answered in words."""
    sections: dict[str, list[st.Page]] = {}
    for path, place in PLACES.items():
        sections.setdefault(place.section, []).append(page_at(path, rights is None or place.is_open_to(rights)))
    return sections


def go_to(path: str) -> NoReturn:
    st.switch_page(page_at(path))

"""The list of pages. A page's module is imported when it is first opened, so that the first screen comes fast."""

from dataclasses import dataclass
from importlib import import_module
from typing import Literal, NoReturn, TypeAlias

import streamlit as st

from fivelock_dashboard.analyst.testing import finish_testing, start_testing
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
        start_testing()
        import_module(f"fivelock_dashboard.{self.module}").page()
        answer_late_clicks()
        finish_testing()


PLACES = {
    "start": Place("", "Start", "home", "analyst.start"),
    "add-table": Place("Prepare the data", "Add a table", "upload_file", "steward.add_table", ("uploader",)),
    "spark": Place("Prepare the data", "Spark", "hub", "steward.spark", ("uploader", "steward")),
    "update": Place("Prepare the data", "Update the data", "update", "steward.update", ("steward",)),
    "review": Place("Prepare the data", "Review", "visibility_lock", "steward.review", ("steward",)),
    "allocations": Place("Prepare the data", "Allocations", "pie_chart", "steward.allocations", ("steward",)),
    "ask": Place("Analyse", "Ask", "help", "analyst.ask", _ASKERS),
    "ab-test": Place("Analyse", "A/B test", "compare_arrows", "analyst.experiment", _ASKERS),
    "model": Place("Analyse", "Model", "account_tree", "analyst.model", _ASKERS),
    "custom": Place("Analyse", "Custom statistic", "extension", "analyst.custom", _ASKERS),
    "batch": Place("Analyse", "Batch", "playlist_add_check", "analyst.batch", _ASKERS),
    "record": Place("Analyse", "Record a release", "post_add", "analyst.record", _ASKERS),
    "requests": Place("Analyse", "Requests", "hourglass_top", "analyst.requests", _ASKERS),
    "releases": Place("Results", "Releases", "table_chart", "analyst.releases"),
    "saved": Place("Results", "Saved analyses", "bookmarks", "saved.analyses"),
    "budget": Place("Results", "Budget", "speed", "analyst.budget"),
    "ledger": Place("Results", "Ledger", "receipt_long", "dpia.ledger"),
    "queue": Place("Oversee", "Queue", "inbox", "officer.queue", ("officer",)),
    "overview": Place("Oversee", "Overview", "monitoring", "officer.overview", ("officer",)),
    "policy": Place("Oversee", "Policy", "policy", "officer.policy", ("workspace officer",)),
    "assessment": Place("Evidence", "Assessment", "checklist", "dpia.questionnaire"),
    "report": Place("Evidence", "Report", "description", "analyst.report"),
    "verify": Place("Evidence", "Verify", "verified", "dpia.verify"),
    "auditor": Place("Evidence", "Compare libraries", "science", "auditor"),
}
"""By the path in the page's URL, in the order of the work."""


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
    if rights and rights.isdisjoint(_ASKERS):
        # Someone who only oversees starts from what waits for them.
        return {name: sections[name] for name in ("", "Oversee")} | sections
    return sections


def go_to(path: str) -> NoReturn:
    st.switch_page(page_at(path))

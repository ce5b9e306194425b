"""What every question, risk and action shares: fields that save themselves, and a line that says where it stands."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

import streamlit as st

from fivelock.spec.answers import Statement
from fivelock.spec.errors import BadInput, Refused
from fivelock.workspace import Dataset
from fivelock_dashboard.widgets import plain

FIRST_DAY, LAST_DAY = date(2000, 1, 1), date(2100, 12, 31)
"""For date fields, which otherwise take only ten years either way."""
_PROBLEM = "problem"


@dataclass(frozen=True)
class Desk:
    """Who is filling in which assessment."""

    dataset: Dataset
    by: str | None
    """The name to attest under, where nobody is signed in."""
    may_answer: bool
    is_officer: bool

    def card(self, *path: str) -> "Card":
        return Card(repr(("assessment", self.dataset.name, *path)))


@dataclass(frozen=True)
class Card:
    prefix: str

    def key(self, name: str) -> str:
        return f"{self.prefix}:{name}"

    def field(self, name: str, stored: object) -> str:
        """A widget's key. The widget keeps what is typed in it, until the stored value changes."""
        key, seen = self.key(name), self.key(f"{name} as stored")
        if key not in st.session_state or st.session_state.get(seen) != stored:
            st.session_state[key] = st.session_state[seen] = stored
        return key

    def __getitem__(self, name: str) -> Any:
        return st.session_state.get(self.key(name))

    def trying(self, act: Callable[[], object]) -> Callable[[], None]:
        """A widget's callback. It runs before the page is drawn, so a failure waits for `show_problem`."""

        def attempt() -> None:
            st.session_state.pop(self.key(_PROBLEM), None)
            try:
                act()
            except (BadInput, Refused) as error:
                st.session_state[self.key(_PROBLEM)] = str(error)

        return attempt

    def show_problem(self, lead: str = "Not saved.") -> None:
        if problem := st.session_state.pop(self.key(_PROBLEM), None):
            st.error(f"**{lead}** {plain(problem)}", icon=":material/error:")


def standing(statement: Statement | None, required: bool = False) -> str:
    """Markdown."""
    if statement and (attested := statement.attested):
        return f":green-badge[:material/check: Saved] :small[Attested by {plain(attested.by)} on {attested.on}]"
    mark = ":orange-badge[Required]" if required else ":gray-badge[Optional]"
    if statement and statement.copied_from:
        return f"{mark} :small[Copied from {plain(statement.copied_from)}. It counts once you confirm or change it.]"
    if statement:
        return f"{mark} :small[The report shows the example, marked as one, until this is answered.]"
    return mark

"""A table on its way in: read, but not yet registered."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, BinaryIO

import streamlit as st

from fivelock.spec.errors import BadInput
from fivelock.spec.reading import ReadSettings
from fivelock_dashboard.session import workspace
from fivelock_dashboard.steward.seen import Seen

if TYPE_CHECKING:
    from fivelock.workspace import Staged


@dataclass(frozen=True)
class Source:
    name: str
    """Fit to show: it holds no password."""
    content: Path | BinaryIO | str = field(repr=False)


class Draft:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.key = f"read.{token_hex(4)}"
        """Starts the keys of the read controls, so that another file starts from fresh guesses."""
        self.staged: Staged | None = None
        self.seen: Seen | None = None
        """The last reading that worked. It outlives a failed one, so that the declarations stay on the page."""
        self.error: BadInput | None = None
        self.settings: ReadSettings | None = None
        """As the steward last gave them."""

    def read(self, settings: ReadSettings) -> None:
        """Reads the source, unless these are the settings that it was last read with."""
        if settings == self.settings:
            return
        place = st.empty()

        def progress(words: str, done: float) -> None:
            place.progress(min(max(done, 0.0), 1.0), f"{words}…")

        progress("Opening the file", 0)
        try:
            self._keep(self.staged.reread(settings, progress) if self.staged else self._stage(settings, progress))
            self.error = None
        except BadInput as error:
            self.error = error
        self.settings = settings
        place.empty()

    def _stage(self, settings: ReadSettings, progress: Callable[[str, float], None]) -> "Staged":
        content = self.source.content
        if not isinstance(content, Path | str):
            content.seek(0)
        return workspace().stage(content, self.source.name, settings, progress)

    def _keep(self, staged: "Staged") -> None:
        self.staged, self.seen = staged, Seen(staged.table)

    def close(self) -> None:
        if self.staged:
            self.staged.close()
        self.staged = self.seen = None

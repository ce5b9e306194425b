"""What the steward's editors share."""

from collections.abc import Iterable
from dataclasses import dataclass

import streamlit as st

from fivelock.spec.errors import BadInput
from fivelock_dashboard.widgets import plain, show_error


@dataclass(frozen=True)
class Gap:
    """What an editor gives in place of a declaration that is not finished."""

    words: str


def rejected(error: BadInput, words: str) -> Gap:
    """Shows the cause beside the field, and leaves `words` for the button that has to wait."""
    show_error(error)
    return Gap(words)


def gated_button(label: str, parts: Iterable[object], key: str) -> bool:
    """A button that is disabled, with the reasons below it, while any of the parts is a gap."""
    gaps = [part.words for part in parts if isinstance(part, Gap)]
    pressed = st.button(label, type="primary", disabled=bool(gaps), key=key)
    if gaps:
        more = f" And {len(gaps) - 4} more." if len(gaps) > 4 else ""
        st.caption(f"**Still to do:** {plain(' '.join(gaps[:4]))}{more}")
    return pressed and not gaps


def required(text: str, words: str) -> str | Gap:
    return text.strip() or Gap(words)


def mark_confidential(words: str = "From the rows, without noise. Do not pass it on.") -> None:
    st.markdown(f":violet-badge[:material/visibility_lock: Confidential] :small[{words}]")


def lines(text: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in text.splitlines() if line.strip())

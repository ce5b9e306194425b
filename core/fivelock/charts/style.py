"""The one look of every chart.

Colours are mid-tones, which show on white and on near-black. The background and the axes' text are left to the page.
No state is told by colour alone: a shape, an outline or a word always says the same.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import altair as alt

BLUE = "#3577b8"
PALE_BLUE = "#9dbfe0"
AMBER = "#c77c0e"
RED = "#d1495b"
GREEN = "#2e9468"
GREY = "#6f757e"
"""For text and rules inside a chart."""
GRID = "#80808033"

WIDTH = 640
ROW_HEIGHT = 20
MOST_GROUPS = 200
MANY_GROUPS = 30
"""More than fit on a screen at once."""

RELIABLE, UNRELIABLE = "Reliable", "Unreliable"
_STATES = [RELIABLE, UNRELIABLE]

Record: TypeAlias = Mapping[str, str | float | None]
"""One mark's values. The field names are the chart's own, since Altair reads dots and brackets in them as syntax."""


def base(records: Sequence[Record]) -> alt.Chart:
    return alt.Chart({"values": list(records)})


def state_colour() -> alt.Color:
    return alt.Color("state:N", scale=alt.Scale(domain=_STATES, range=[BLUE, AMBER]), title=None)


def state_shape() -> alt.Shape:
    return alt.Shape("state:N", scale=alt.Scale(domain=_STATES, range=["circle", "triangle-up"]), title=None)


def finish(layers: Sequence[alt.Chart], *, height: int | alt.Step, description: str, note: str = "") -> alt.LayerChart:
    """Stacks the layers in the common style. `description` is for screen readers, and `note` stands above the chart."""
    chart = alt.LayerChart(
        layer=list(layers),
        width=WIDTH,
        height=height,
        description=description,
        background="transparent",
        autosize={"type": "fit-x", "contains": "padding"},
        config={
            "view": {"stroke": None},
            "axis": {"gridColor": GRID, "domain": False, "ticks": False, "labelPadding": 6, "titleFontWeight": 400},
            "legend": {"orient": "bottom", "offset": 8, "symbolOpacity": 1, "symbolStrokeWidth": 0},
            "text": {"color": GREY},
            "title": {"anchor": "start", "color": GREY, "fontSize": 12, "fontWeight": 400},
        },
    )
    if note:
        chart.title = note
    return chart


def message(words: str) -> alt.LayerChart:
    """Stands in for a chart that has nothing to draw."""
    text = base([{"words": words}]).mark_text(fontSize=12).encode(text="words:N")
    return finish([text], height=40, description=words)

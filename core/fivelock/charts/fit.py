"""Noise that the sampler drew, against the distribution that it should follow."""

import altair as alt

from fivelock.audit.fit import Fit
from fivelock.charts import style

_HEIGHT = 220


def fit_histogram(fit: Fit) -> alt.LayerChart:
    records = [
        {"low": one.low, "high": one.high, "middle": (one.low + one.high) / 2}
        | {"observed": one.observed, "expected": one.expected}
        for one in fit.histogram
    ]
    marks = style.base(records)
    bars = marks.mark_rect(color=style.BLUE, opacity=0.55).encode(
        x=alt.X("low:Q", title="Noise, in units of its scale", axis=alt.Axis(grid=False, tickCount=7)),
        x2="high:Q",
        y=alt.Y("observed:Q", title="Draws", axis=alt.Axis(tickCount=5)),
        y2=alt.datum(0),
        tooltip=[alt.Tooltip("observed:Q", title="Drawn"), alt.Tooltip("expected:Q", title="Expected", format=",.0f")],
    )
    line = marks.mark_line(color=style.AMBER, strokeWidth=2).encode(x="middle:Q", y="expected:Q")
    note = f"Bars: {fit.draws:,} draws. Line: exact {fit.family.title()} noise."
    return style.finish([bars, line], height=_HEIGHT, description="Histogram of the noise", note=note)


def fit_qq(fit: Fit) -> alt.LayerChart:
    marks = style.base([{"expected": point.expected, "observed": point.observed} for point in fit.qq])
    x = alt.X("expected:Q", title="Expected quantile, in units of the scale", axis=alt.Axis(tickCount=7))
    y = alt.Y("observed:Q", title="Drawn quantile", axis=alt.Axis(tickCount=5))
    line = marks.mark_line(color=style.GREY, strokeDash=[4, 3], strokeWidth=1).encode(
        x=x, y=alt.Y("expected:Q", title="Drawn quantile")
    )
    points = marks.mark_point(color=style.BLUE, filled=True, size=30, opacity=0.9).encode(x=x, y=y)
    note = f"Exact {fit.family.title()} noise keeps to the dashed line."
    return style.finish([line, points], height=_HEIGHT, description="Q-Q plot of the noise", note=note)

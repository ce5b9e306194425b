"""The steward's charts of a model. What they draw is confidential, and each says so."""

import altair as alt

from fivelock.charts import style
from fivelock.charts.labels import plain, shorten, slot_axis, slots
from fivelock.diagnostics.model_results import ModelStudy

_SIDES = ["Private", "Non-private"]


def _colour() -> alt.Color:
    return alt.Color("side:N", scale=alt.Scale(domain=_SIDES, range=[style.BLUE, style.AMBER]), title=None)


def _title(measure: str) -> str:
    return f"{measure[0].upper()}{measure[1:]} ({'lower' if measure == 'RMSE' else 'higher'} is better)"


def cost_chart(study: ModelStudy, measure: str) -> alt.LayerChart:
    """The private model's score against ε, with the non-private model's as a level line."""
    points = [point for point in study.curve if measure in point.private]
    if not points:
        return style.message("No score could be measured.")
    records: list[style.Record] = [
        {"epsilon": point.epsilon, "side": side, "score": score}
        for point in points
        for side, score in zip(_SIDES, (point.private[measure], study.overall.exact[measure]), strict=True)
    ]
    x = alt.X(
        "epsilon:Q",
        title="ε of the model",
        scale=alt.Scale(type="log", nice=False, padding=20),
        axis=alt.Axis(values=[point.epsilon for point in points], format=".3~g"),
    )
    y = alt.Y("score:Q", title=_title(measure), scale=alt.Scale(zero=False, padding=16), axis=alt.Axis(tickCount=5))
    marks = style.base(records).encode(x=x, y=y, color=_colour())
    dashes = alt.StrokeDash("side:N", scale=alt.Scale(domain=_SIDES, range=[[1, 0], [4, 3]]), title=None)
    tooltip = [alt.Tooltip("epsilon:Q", title="ε", format=".3~g"), alt.Tooltip("score:Q", title=measure, format=".4~g")]
    own = style.base([{"epsilon": point.epsilon} for point in points if point.current]).encode(x=x)
    layers = [
        own.mark_rule(color=style.GREY),
        own.mark_text(text="this model", align="left", baseline="top", dx=5, y=2),
        marks.mark_line().encode(strokeDash=dashes),
        marks.transform_filter(alt.datum.side == _SIDES[0])
        .mark_point(filled=True, size=45, opacity=1)
        .encode(tooltip=tooltip),
    ]
    words = f"{measure} on held-out units, against ε"
    return style.finish(layers, height=260, description=words, note=f"Confidential: {words}")


def subgroup_scores_chart(study: ModelStudy, measure: str) -> alt.LayerChart:
    """Each subgroup's score with and without privacy."""
    groups = [each for each in study.by_subgroup if measure in each.private and measure in each.exact]
    if not (groups := groups[: style.MOST_GROUPS]):
        return style.message("No subgroup has this score.")
    records: list[style.Record] = [
        {"slot": slot, "name": plain(group.label), "side": side, "score": scores[measure]}
        for group, slot in zip(groups, slots([group.label for group in groups]), strict=True)
        for side, scores in zip(_SIDES, (group.private, group.exact), strict=True)
    ]
    x = alt.X("score:Q", title=_title(measure), scale=alt.Scale(zero=False, padding=16), axis=alt.Axis(tickCount=6))
    marks = style.base(records).encode(x=x, y=slot_axis())
    shape = alt.Shape("side:N", scale=alt.Scale(domain=_SIDES, range=["circle", "diamond"]), title=None)
    tooltip = [alt.Tooltip("name:N", title="Group"), alt.Tooltip("score:Q", title=measure, format=".4~g")]
    layers = [
        marks.mark_line(color=style.GREY).encode(detail="slot:N"),
        marks.mark_point(filled=True, size=80, opacity=0.85).encode(color=_colour(), shape=shape, tooltip=tooltip),
    ]
    words = f"{measure} on held-out units, by {shorten(study.subgroup or 'group')}"
    return style.finish(layers, height=alt.Step(26), description=words, note=f"Confidential: {words}")

"""A chart as vectors, for paper."""

import altair as alt

_INK = "#2b3138"
_FONT = "Liberation Sans, Arial, Helvetica, sans-serif"  # vl-convert carries the first, and all three measure alike.


def to_svg(chart: alt.LayerChart, width: int | None = None) -> str:
    import vl_convert

    spec = chart.to_dict(validate=False)
    config = spec.setdefault("config", {})
    config["font"] = _FONT
    for part in ("axis", "legend"):
        config.setdefault(part, {}).update(labelColor=_INK, titleColor=_INK, labelFontSize=11, titleFontSize=11)
    config.setdefault("text", {})["color"] = _INK
    config["aria"] = False
    spec["padding"] = {"left": 1, "right": 4, "top": 4, "bottom": 2}
    if width:
        spec["width"] = width
    # With no allowed address, a chart that names one fails instead of fetching it.
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])

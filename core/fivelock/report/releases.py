"""One release as the report shows it: its results as a table, and its charts."""

from dataclasses import dataclass

from fivelock import charts
from fivelock.charts.labels import percent, plain, row_name
from fivelock.privacy.answer import Row
from fivelock.privacy.rounding import shown
from fivelock.report.figures import Figure, draw
from fivelock.report.subgroups import compares_groups
from fivelock.workspace import Release

_MOST_ROWS = 60
_MOST_CHARTS = 4
_MOST_MARKS = 30
_WIDTH = 640


@dataclass(frozen=True)
class Line:
    group: tuple[str, ...]
    measure: str
    value: str
    interval: str
    error: str
    reliable: bool


@dataclass(frozen=True)
class Chart:
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Results:
    columns: tuple[str, ...]
    lines: tuple[Line, ...]
    """The first of the release's rows, where it has too many to print."""
    charts: tuple[Chart, ...]
    charts_left_out: int


def results(release: Release) -> Results:
    rows, reliable_error = release.rows, release.spec.policy.reliable_error
    # A lone number, or a mode's label, is told better by its line of the table.
    parts = [
        (name, part) for name, part in charts.measures(rows).items() if len(part) > 1 and part[0].statistic != "mode"
    ]
    drawn = [
        Chart(plain(name[0].upper() + name[1:]), draw(charts.result_chart(part, most=_MOST_MARKS), _WIDTH))
        for name, part in parts[:_MOST_CHARTS]
    ]
    compared = [row for row in rows if compares_groups(row)]
    if len({tuple(row.group.values()) for row in compared}) > 1:
        several = len({row.measure for row in compared}) > 1
        caption = "How well each subgroup is served" + (", by its worst statistic" if several else "")
        drawn.append(Chart(caption, draw(charts.subgroup_chart(compared, reliable_error, most=_MOST_MARKS), _WIDTH)))
    return Results(
        columns=tuple(rows[0].group) if rows else (),
        lines=tuple(_line(row) for row in rows[:_MOST_ROWS]),
        charts=tuple(drawn),
        charts_left_out=max(len(parts) - _MOST_CHARTS, 0),
    )


def _line(row: Row) -> Line:
    value, interval = shown(row)
    error = row.relative_error
    return Line(
        group=tuple(row.group.values()),
        measure=f"count, {row_name(row)}" if row.bin else row.measure,
        value=value,
        interval=interval,
        error="" if error is None or row.statistic == "clipped" else percent(error),
        reliable=row.reliable,
    )

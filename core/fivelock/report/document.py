"""Evidence to HTML. Every value is escaped, and none is ever written into a style sheet."""

import functools
from datetime import UTC, datetime

import jinja2

from fivelock import charts
from fivelock.charts.labels import percent, plain, shorten
from fivelock.privacy.explain import INTERVAL_MEANING
from fivelock.privacy.rounding import number
from fivelock.report import guarantee, summary
from fivelock.report.declarations import declared
from fivelock.report.evidence import Evidence
from fivelock.report.figures import draw
from fivelock.report.front import briefs
from fivelock.report.releases import with_results
from fivelock.report.steward import Annex
from fivelock.report.subgroups import worst_served
from fivelock.spec.findings import LOCK_TITLES

_GAUGE_WIDTH = 660


def to_html(evidence: Evidence, annex: Annex | None = None) -> str:
    """The shareable edition, or with `annex` the confidential one."""
    spec, locks = evidence.spec, summary.locks(evidence)
    promise, worst = guarantee.describe(spec.dataset, evidence.balance), worst_served(evidence)
    open_points = summary.open_points(locks)
    return (
        _environment()
        .get_template("report.html")
        .render(
            evidence=evidence,
            about=spec.dataset,
            guarantee=promise,
            locks=locks,
            open_points=open_points,
            briefs=briefs(open_points, promise, worst),
            worst_served=worst,
            gauge=draw(charts.gauge(evidence.balance.share_spent), _GAUGE_WIDTH),
            columns=[declared(name, column) for name, column in spec.columns.items()],
            releases=with_results(evidence.releases),
            annex=annex,
        )
    )


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fivelock_templates", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(INTERVAL_MEANING=INTERVAL_MEANING, LOCK_TITLES=LOCK_TITLES)
    environment.filters.update(
        percent=percent,
        shorten=shorten,
        figure=guarantee.figure,
        cost_words=guarantee.cost_words,
        number=number,
        moment=_moment,
        thousands="{:,}".format,
    )
    return environment


def _printable(value: object) -> object:
    # Exactly str: markup that a macro made is a subclass, and would lose its mark.
    return plain(value) if type(value) is str else value


def _moment(at: datetime | str) -> str:
    try:
        moment = datetime.fromisoformat(at) if isinstance(at, str) else at
    except ValueError:  # An altered ledger can hold anything, and must still be reported on.
        return shorten(str(at))
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}"

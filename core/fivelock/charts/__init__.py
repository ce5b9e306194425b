"""Altair charts of public facts, shared by the dashboard and the report. Internal."""

from fivelock.charts.budget import gauge
from fivelock.charts.errors import expected_chart, subgroup_chart
from fivelock.charts.fit import fit_histogram, fit_qq
from fivelock.charts.results import measures, result_chart

__all__ = ["expected_chart", "fit_histogram", "fit_qq", "gauge", "measures", "result_chart", "subgroup_chart"]

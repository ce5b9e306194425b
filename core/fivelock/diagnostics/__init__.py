"""The steward's side of locks 2 and 5. Touches rows, charges nothing, and returns only `Confidential`. Internal."""

from fivelock.diagnostics.clipping import clipping_bias
from fivelock.diagnostics.curve import error_curve
from fivelock.diagnostics.data import data_findings
from fivelock.diagnostics.material import Material
from fivelock.diagnostics.results import (
    ClippedGroup,
    ClippingBias,
    CurvePoint,
    Distance,
    Flips,
    GroupError,
    Simulation,
)
from fivelock.diagnostics.simulation import simulate
from fivelock.diagnostics.subgroups import subgroup_columns

__all__ = [
    "ClippedGroup",
    "ClippingBias",
    "CurvePoint",
    "Distance",
    "Flips",
    "GroupError",
    "Material",
    "Simulation",
    "clipping_bias",
    "data_findings",
    "error_curve",
    "simulate",
    "subgroup_columns",
]

"""Black-box tests of any mechanism, and a linter for scripts. A test can refute a guarantee, but never prove one."""

from fivelock.audit.adapters import ADAPTERS, Adapter, audit_library
from fivelock.audit.auditor import audit_function
from fivelock.audit.distributions import Family
from fivelock.audit.fit import Bin, Fit, Quantile, fit_choices, fit_integers
from fivelock.audit.lint import LintFinding, lint_file
from fivelock.audit.loading import load_function
from fivelock.audit.loss import epsilon_lower_bound, float_leak
from fivelock.audit.verdict import Audit

__all__ = [
    "ADAPTERS",
    "Adapter",
    "Audit",
    "Bin",
    "Family",
    "Fit",
    "LintFinding",
    "Quantile",
    "audit_function",
    "audit_library",
    "epsilon_lower_bound",
    "fit_choices",
    "fit_integers",
    "float_leak",
    "lint_file",
    "load_function",
]

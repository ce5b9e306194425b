"""Black-box tests of any mechanism. A test can refute a guarantee, but never prove one."""

from fivelock.audit.distributions import Family
from fivelock.audit.fit import Bin, Fit, Quantile, fit_choices, fit_integers
from fivelock.audit.loss import epsilon_lower_bound, float_leak

__all__ = ["Bin", "Family", "Fit", "Quantile", "epsilon_lower_bound", "fit_choices", "fit_integers", "float_leak"]

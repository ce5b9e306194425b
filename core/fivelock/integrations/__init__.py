"""Other libraries under Fivelock's budget. Each module imports its own library, and this one imports none.

Airflow's environment has Fivelock without its dependencies, so the rest of Fivelock is imported only when it is used.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fivelock.workspace import Dataset, Receipt

__all__ = ["charged"]


@contextmanager
def charged(
    dataset: "Dataset",
    *,
    epsilon: float | None = None,
    delta: float = 0,
    rho: float | None = None,
    dp_sgd: tuple[float, float, int] | None = None,
    name: str = "",
    library: str = "",
    purpose: str = "",
    period: str | None = None,
) -> Iterator["Receipt"]:
    """Charge a declared cost, then run the block. On `Refused` it does not run; if it fails, the charge stays."""
    from fivelock.spec.claims import Claim

    cost = {"epsilon": epsilon, "delta": delta, "rho": rho, "dp_sgd": dp_sgd}
    about = {"name": name, "library": library, "purpose": purpose, "period": period}
    yield dataset.record(Claim.parse({**cost, **about, "ahead": True}))

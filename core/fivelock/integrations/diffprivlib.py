"""A diffprivlib accountant whose books are Fivelock's ledger."""

import inspect
import threading
import warnings
from collections import Counter
from contextlib import ExitStack
from types import FrameType
from typing import NoReturn, Self

from fivelock.integrations.extras import needing
from fivelock.spec.claims import Claim
from fivelock.spec.errors import BadInput, Refused
from fivelock.spec.model import whole
from fivelock.workspace import Dataset

with needing("diffprivlib"):
    from diffprivlib.accountant import BudgetAccountant
    from diffprivlib.utils import Budget, PrivacyLeakWarning

__all__ = ["LedgerAccountant"]

_FOREST = "RandomForestClassifier"


class LedgerAccountant(BudgetAccountant):  # type: ignore[misc]
    """Give it to diffprivlib as `accountant=`, or make it the default with `with`.

    The library calls `check`, computes, and calls `spend`. A model holds its answer before that last call, so the
    ledger is charged at the library's `check`. Your own call of `check` only asks, and your own `spend` charges.
    """

    def __init__(self, dataset: Dataset, *, name: str = "", purpose: str = "", period: str | None = None) -> None:
        super().__init__()
        self._dataset = dataset
        self._claim = Claim(epsilon=1, name=name, library="diffprivlib", purpose=purpose, period=period, ahead=True)
        self._prepaid = Counter[tuple[str, float, float]]()
        self._lock = threading.Lock()
        self._blocks: list[ExitStack] = []

    def __repr__(self) -> str:
        return f"LedgerAccountant({self._dataset!r})"

    def __enter__(self) -> Self:
        """Also stops the library from taking bounds or classes from the data, of which it would only warn."""
        self._blocks.append(block := ExitStack())
        if (before := self.pop_default()) is not None:
            block.callback(before.set_default)
            if type(before) is BudgetAccountant:
                # A model takes the default when it is made, so one from before the block would train in it for free.
                vars(before).update(check=self.check, spend=self.spend)
                block.callback(delattr, before, "check")
                block.callback(delattr, before, "spend")
        block.callback(self.pop_default)
        self.set_default()
        block.enter_context(warnings.catch_warnings(action="error", category=PrivacyLeakWarning))
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.pop().close()

    def __deepcopy__(self, memo: object) -> Self:
        # scikit-learn clones a model for each fold, and every one of them must pay.
        return self

    def __reduce__(self) -> tuple[type["_Detached"], tuple[()]]:
        return _Detached, ()

    def check(self, epsilon: float, delta: float) -> bool:
        """Raises `Refused` where a lock is red."""
        caller = _caller()
        if what := _library_call(caller):
            if not self._is_tree_of_forest(caller):
                self._charge(epsilon, delta, what)
            with self._lock:
                self._prepaid[what, epsilon, delta] += 1
        elif caller and caller.f_globals.get("__name__") == BudgetAccountant.__module__:
            return True  # The base class, noting what has been charged.
        elif refusals := self._dataset.check_claim(self._claim.replace(epsilon=epsilon, delta=delta)).refusals:
            raise Refused(refusals)
        return True

    def spend(self, epsilon: float, delta: float) -> Self:
        call = _library_call(_caller()), epsilon, delta
        with self._lock:
            paid = self._prepaid[call] > 0
            self._prepaid[call] -= paid
        if not paid:
            self._charge(epsilon, delta, call[0] or "spend")
        return self

    def remaining(self, k: int = 1) -> Budget:
        """What each of `k` more calls could cost, by the ledger."""
        try:
            calls = whole(k)
        except ValueError as error:
            raise BadInput(f"k: {error}.") from None
        left, account = self._dataset.available(self._claim.period), self._dataset.context.account
        # A float may lie just above the fraction that it stands for.
        shave = 1 - 1e-12
        return Budget(float(account.pure_within(left.amount / calls)) * shave, float(left.delta / calls) * shave)

    def _charge(self, epsilon: float, delta: float, what: str) -> None:
        name = self._claim.name or f"diffprivlib's {what}"
        self._dataset.record(self._claim.replace(epsilon=epsilon, delta=delta, name=name))
        super().spend(epsilon, delta)

    def _is_tree_of_forest(self, frame: FrameType | None) -> bool:
        """A forest pays once, and gives each tree other rows. Its trees still report to the default accountant."""
        with self._lock:
            if not any(what == _FOREST and count for (what, _, _), count in self._prepaid.items()):
                return False
        while frame and frame.f_code.co_name != "_parallel_build_trees":
            frame = frame.f_back
        return frame is not None


class _Detached(BudgetAccountant):  # type: ignore[misc]
    """What a pickle holds. A saved model still predicts, but a copy in another process must not train for free."""

    def check(self, epsilon: float, delta: float) -> NoReturn:
        raise BadInput(
            "This accountant was pickled, and no longer reaches Fivelock's ledger. Give the model a new "
            "LedgerAccountant, and train in one process (n_jobs=1)."
        )


def _caller() -> FrameType | None:
    """Whoever called the method that calls this."""
    frame = inspect.currentframe()
    return frame.f_back.f_back if frame and frame.f_back else None


def _library_call(frame: FrameType | None) -> str:
    """The name of the tool or model that runs in this frame; nothing where it is not diffprivlib's."""
    if not frame or not frame.f_globals.get("__name__", "").startswith(("diffprivlib.tools", "diffprivlib.models")):
        return ""
    return frame.f_code.co_qualname.partition(".")[0].lstrip("_")

"""What names tend to mean. Source has no types for ε or for a budget, so the linter goes by what people call them."""

import ast
import re
from collections.abc import Iterator

LIBRARIES = frozenset({"diffprivlib", "opendp", "pydp", "pipeline_dp", "snsql", "snsynth", "opacus", "fivelock"})


def _words(pattern: str) -> re.Pattern[str]:
    """Matches whole words of a name that `spelt` has put in snake case."""
    return re.compile(rf"(?:^|_)(?:{pattern})(?:$|_|\d)")


EPSILON = _words("eps|epsilons?|ε|privacy_budget")
BUDGET = _words("budgets?|spent|remaining|consumed|used|ledger")
SHARE = _words("per|each|share|split")
P_VALUE = _words("p_?vals?|p_?values?")
UNIT = _words("unit|privacy_id|entity|(?:id|user|person|identifier)_col(?:umn)?")
GRADIENT = _words("grads?|gradients?")
SETTING = _words(
    "eps|epsilons?|ε|delta|rho|budget|sensitivity|sens|scale|sigma|bounds?|lower|upper|low|high|lo|hi|clip|cap|"
    "threshold|seed|rng|random_state|args|argv|config|cfg|settings|params|options|path|filename|accountant|bins|"
    "columns?|cols?|self|cls"
)
"""Public parameters, which are never the data."""

_PRIVACY = re.compile(
    r"differential(?:ly)?[ _-]priva|privacy[ _-](?:budget|unit|loss|id|level|param)|dp[ _-]?sgd|noise_multiplier|"
    r"(?:laplace|gaussian|exponential)[ _]?mechanism|randomi[sz]ed[ _]response|privati[sz]e|"
    r"\b(?:dp|private)_(?:mean|sum|count|noise|release|query|hist|avg|average|median|step|grad)|"
    rf"(?:import|from)\s+(?:{'|'.join(LIBRARIES)})\b",
    re.IGNORECASE,
)
_EPSILON_WORD = re.compile(r"epsilon|(?<![a-z])eps(?![a-z])|ε", re.IGNORECASE)
_COMPANION = re.compile(r"(?i:privacy|sensitivity|random\.laplace|budget)|\bDP\b")


def is_about_privacy(text: str) -> bool:
    """ε alone is not enough: optimisers, numerical code and reinforcement learning have one too."""
    return bool(_PRIVACY.search(text) or (_EPSILON_WORD.search(text) and _COMPANION.search(text)))


def spelt(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()


def means(pattern: re.Pattern[str], name: str) -> bool:
    return pattern.search(spelt(name)) is not None


def last_name(node: ast.AST) -> str:
    """The name that an expression ends in: `c` for `a.b.c`, `a["c"]`, `c[i]` and `a.c()`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
            return name
        case ast.Subscript(value=inner) | ast.Call(func=inner):
            return last_name(inner)
    return ""


def names_in(node: ast.AST) -> Iterator[str]:
    return (name for part in ast.walk(node) if (name := last_name(part)))


def mentions(pattern: re.Pattern[str], node: ast.AST) -> bool:
    return any(means(pattern, name) for name in names_in(node))

"""A dataset whose budget is so large that a model's noise can be made to vanish."""

from fivelock import Query, Spec

COLUMNS = {
    "age": {"bounds": [0, 80]},
    "site": {"keys": ["N", "S", "W"]},
    "pay": {"bounds": [0, 100]},
    "leaves": {"keys": ["yes", "no"]},
    "grade": {"keys": [3, 1, 2]},
    "town": {"keys": "private"},
    "bonus": {"bounds": "auto"},
}
LINEAR, LOGISTIC, TREE = "linear_regression", "logistic_regression", "decision_tree"


def spec_of(source, name="staff", columns=COLUMNS, **about) -> Spec:
    return Spec(
        dataset={"name": name, "source": source, "unit": "id", "size_hint": 1500, **about},
        budget={"epsilon": 1e12, "delta": 1e-4},
        policy={"amber_epsilon": 1e13, "red_epsilon": 1e14},
        columns=columns,
    )


def model(kind, column, **fields) -> Query:
    return Query(**{"statistics": [kind], "column": column, "features": ["age", "site"], "epsilon": 1e9, **fields})

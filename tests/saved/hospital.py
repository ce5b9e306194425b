"""A hospital's made-up visits, under a budget for each month."""

from fivelock import Query, Spec
from tests.workspace.support import write_csv

WARDS = ("Cardiology", "Maternity", "Surgery")
VISITS = Query(name="Visits by ward", statistics=["count"], by=["ward"], epsilon=0.3, max_rows=1)
STAY = Query(name="Length of stay", statistics=["mean"], column="nights", epsilon=0.2, max_rows=1)


def visits_in(month, ward):
    """Maternity grows by 200 a month. No two wards are within 200 of each other before April."""
    return {"Cardiology": 2000, "Maternity": 600 + 200 * month, "Surgery": 400}[ward]


def export(path, *months):
    rows = [
        {"patient": f"{ward[0]}{n}", "day": f"2026-{month:02}-{1 + n % 28:02}", "ward": ward, "nights": 1 + n % 7}
        for month in months
        for ward in WARDS
        for n in range(visits_in(month, ward))
    ]
    return write_csv(path, rows)


def hospital(source, *queries, policy=None, **budget):
    return Spec(
        dataset={"name": "visits", "source": source, "unit": "patient", "unit_name": "patient", "size_hint": 3000},
        budget={"epsilon": 1, "period": {"column": "day", "every": "month"}, **budget},
        policy=policy or {},
        columns={
            "day": {"dates": ["2026-01-01", "2026-12-31"]},
            "ward": {"keys": list(WARDS)},
            "nights": {"bounds": [0, 10]},
        },
        queries=queries,
    )

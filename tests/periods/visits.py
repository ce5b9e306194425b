"""A hospital's visits. In month m of 2026, 40 + m patients each come once."""

import pandas as pd

from fivelock import Query, Spec

MONTHLY = {"column": "day", "every": "month"}
COLUMNS = {"day": {"dates": ["2026-01-01", "2026-12-31"]}, "cost": {"bounds": [0, 100]}, "ward": {"keys": ["a", "b"]}}


def visits(*months):
    rows = [
        (f"p{patient}", f"2026-{month:02}-{1 + patient % 28:02}", 10 + month, "ab"[patient % 2])
        for month in months
        for patient in range(40 + month)
    ]
    return pd.DataFrame(rows, columns=["patient", "day", "cost", "ward"])


def hospital(source, name="visits", policy=None, columns=COLUMNS, **budget):
    return Spec.parse(
        {
            "dataset": {"name": name, "source": source, "unit": "patient", "unit_name": "patient"},
            "budget": {"epsilon": 1, "period": MONTHLY, **budget},
            "policy": policy or {},
            "columns": columns,
        }
    )


def count(period, share=0.5, **fields):
    return Query.parse({"statistics": ["count"], "period": period, "share": share, "max_rows": 1, **fields})

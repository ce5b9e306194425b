"""Loaded in Airflow's environment too, which has none of Fivelock's dependencies."""

import pytest


@pytest.fixture
def register(tmp_path):
    """Registers a table with one row for each person."""
    import pandas as pd

    from fivelock import Spec, Workspace

    def make(policy=None, **budget):
        about = {"name": "people", "source": pd.DataFrame({"pay": range(20)}), "one_row_per_unit": True}
        spec = Spec(dataset=about, budget={"epsilon": 1, **budget}, policy=policy or {})
        return Workspace(tmp_path / "workspace", actor="analyst").register(spec)

    return make


@pytest.fixture
def pipeline(tmp_path):
    """Writes a spec of one count under a budget of ε 1, and a table of so many rows."""

    def write(epsilon=0.4, rows=300, policy=""):
        (tmp_path / "staff.csv").write_text("id,pay\n" + "".join(f"p{n},{n % 90}\n" for n in range(rows)))
        (spec := tmp_path / "spec.toml").write_text(
            f'[dataset]\nname = "staff"\nsource = "staff.csv"\nunit = "id"\n[budget]\nepsilon = 1\n[policy]\n{policy}\n'
            f'[[query]]\nstatistics = ["count"]\nepsilon = {epsilon}\nmax_rows = 1\n'
        )
        return spec

    return write

import numpy as np
import pandas as pd
import pytest

from fivelock import Workspace
from tests.models.support import spec_of


@pytest.fixture(scope="session")
def staff():
    """Pay is linear in age and site, and the chance of leaving is logistic in them. Each person has two rows."""
    random, count = np.random.default_rng(3), 3000
    age, site = random.uniform(20, 60, count).round(2), random.choice(["N", "S", "W", "far"], count)
    effect = pd.Series(site).map({"N": 0, "S": 8, "W": -5, "far": 2}).to_numpy()
    return pd.DataFrame(
        {
            "id": [f"p{row // 2}" for row in range(count)],
            "age": age,
            "site": site,
            "pay": (10 + 0.9 * age + effect + random.normal(0, 4, count)).round(2),
            "leaves": np.where(random.logistic(size=count) < (40 - age) / 8 + effect / 5, "yes", "no"),
            "grade": np.where(age < 40, 1, np.where(site == "S", 3, 2)),
            "town": "ely",
            "bonus": 1,
        }
    )


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def dataset(workspace, staff):
    return workspace.register(spec_of(staff))

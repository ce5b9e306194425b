import pytest

from fivelock import Workspace


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """Shared, so that lock 3 tests the samplers once. Each test registers a dataset under a name of its own."""
    return Workspace(tmp_path_factory.mktemp("report"), actor="Example Analyst")

import pytest

from fivelock import Workspace


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Shared within a file, where each test registers a dataset under a name of its own."""
    return Workspace(tmp_path_factory.mktemp("report"), actor="Example Analyst")

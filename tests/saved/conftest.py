import pytest

from fivelock import Workspace
from tests.cli.conftest import fivelock, home, save  # noqa: F401
from tests.workspace.conftest import lock_cache, new_folder, table  # noqa: F401


@pytest.fixture
def laptop(home):  # noqa: F811
    return Workspace(home, actor="ada")

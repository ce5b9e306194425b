import pytest

from fivelock import Workspace
from tests.cli.conftest import fivelock, home, save  # noqa: F401
from tests.governance.team import Team, make_server
from tests.workspace.conftest import lock_cache, new_folder, table  # noqa: F401
from tests.workspace.support import spec_of


@pytest.fixture
def team(home, table):  # noqa: F811
    """A server on which Sam has uploaded "staff", with a budget of ε 1."""
    team = Team(make_server(home, table.parent))
    team.workspace("sam").register(spec_of(table))
    return team


@pytest.fixture
def laptop(home):  # noqa: F811
    return Workspace(home, actor="ada")

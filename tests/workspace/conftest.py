import pytest

from fivelock import Workspace
from tests.workspace.support import people, spec_of, write_csv


@pytest.fixture(scope="session")
def lock_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def new_folder(tmp_path, lock_cache):
    """Workspace folders that share lock 3's results, which are slow to make and do not depend on the data."""

    def make(name):
        (folder := tmp_path / name).mkdir()
        (folder / "cache").symlink_to(lock_cache)
        return folder

    return make


@pytest.fixture
def workspace(new_folder):
    return Workspace(new_folder("workspace"), actor="ada")


@pytest.fixture
def table(tmp_path):
    return write_csv(tmp_path / "staff.csv", people())


@pytest.fixture
def dataset(workspace, table):
    return workspace.register(spec_of(table))

import json
from dataclasses import dataclass

import pytest

from fivelock.cli import main
from tests.workspace.conftest import lock_cache, new_folder, table  # noqa: F401


@dataclass(frozen=True)
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def home(new_folder):  # noqa: F811
    return new_folder("home")


@pytest.fixture
def fivelock(home, capsys, monkeypatch):
    monkeypatch.setenv("FIVELOCK_HOME", str(home))
    monkeypatch.setenv("FIVELOCK_DEBUG", "1")

    def call(*arguments):
        return Done(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return call


@pytest.fixture
def save(tmp_path):
    """Writes a spec beside its table."""
    from fivelock.spec.files import dump_spec

    def write(spec):
        (path := tmp_path / "spec.toml").write_text(dump_spec(spec, str(spec.dataset.source)), encoding="utf-8")
        return path

    return write

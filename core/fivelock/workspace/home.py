"""A workspace's folder.

config.toml      optional settings
ledger.sqlite    every dataset's events: the source of truth
datasets/        the rows, in one owner-only folder for each dataset
inspected/       the digests of tables whose profile a steward has printed
scratch/         temporary files, erased also after a crash
cache/           lock 3's test results
"""

import getpass
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path

from fivelock.spec.errors import BadInput
from fivelock.spec.files import read_text
from fivelock.spec.model import Declaration
from fivelock.tables import scratch


class Config(Declaration):
    """`config.toml`."""

    allowed_urls: tuple[str, ...] = ()
    """The databases that a spec may name as its source."""


class Home:
    def __init__(self, folder: str | Path | None) -> None:
        chosen = folder or os.environ.get("FIVELOCK_HOME") or user_data_path("fivelock", appauthor=False)
        self.folder = Path(os.path.expanduser(chosen)).absolute()  # noqa: PTH111 (pathlib raises on an unknown user)
        self.ledger = self.folder / "ledger.sqlite"
        self.datasets = self.folder / "datasets"
        self.inspected = self.folder / "inspected"
        self.temp = self.folder / "scratch"
        self.cache = self.folder / "cache"

    def config(self) -> Config:
        path = self.folder / "config.toml"
        if not path.exists():
            return Config()
        text = read_text(path)
        try:
            return Config.parse(tomllib.loads(text))
        except (tomllib.TOMLDecodeError, BadInput) as error:
            raise BadInput(f"{path}: {error}") from None

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BadInput(
                f"{self.folder}: the workspace cannot be used ({error.strerror or 'a file error'}). "
                "Check that it is a folder of your own, on a disk with room."
            ) from None

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with self.explaining(), scratch(self.temp) as folder:
            yield folder


def system_user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):
        return "unknown"

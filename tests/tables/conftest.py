from collections.abc import Callable
from itertools import count
from pathlib import Path

import pytest

from fivelock.spec.reading import ReadSettings
from fivelock.tables import Table, read_table


@pytest.fixture
def read(tmp_path: Path) -> Callable[..., Table]:
    """Reads a source into a folder of its own. Text and bytes are first saved as a file."""
    numbers = count()

    def read(source: object, **settings: object) -> Table:
        folder = tmp_path / f"table-{next(numbers)}"
        folder.mkdir()
        if isinstance(source, str | bytes):
            path = folder.with_suffix(".csv")
            path.write_bytes(source.encode() if isinstance(source, str) else source)
            source = path
        return read_table(source, ReadSettings(**settings), folder)

    return read

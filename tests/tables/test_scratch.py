import os
import subprocess
import sys

import pytest

from fivelock.tables import scratch, sweep

HOLDER = """
import sys, pathlib
from fivelock.tables import scratch
with scratch(pathlib.Path(sys.argv[1])) as folder:
    (folder / "rows").write_text("secret")
    print(folder, flush=True)
    input()
"""


def test_a_folder_is_private_and_erased_even_after_an_error(tmp_path):
    def fail() -> None:
        with scratch(tmp_path) as folder:
            (folder / "rows").write_text("secret")
            assert os.name == "nt" or folder.stat().st_mode & 0o777 == 0o700
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert not list(tmp_path.iterdir())


def test_a_renamed_folder_and_a_neighbour_in_use_are_kept(tmp_path):
    with scratch(tmp_path) as outer:
        with scratch(tmp_path) as inner:
            inner.rename(tmp_path / "kept")
        sweep(tmp_path)
        assert outer.is_dir()
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]


def test_a_folder_is_swept_only_once_its_process_has_died(tmp_path):
    command = [sys.executable, "-c", HOLDER, str(tmp_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        folder = tmp_path / holder.stdout.readline().strip()
        sweep(tmp_path)
        assert (folder / "rows").exists()
        holder.kill()
        holder.wait()
    with scratch(tmp_path):
        assert not folder.exists()
    assert not list(tmp_path.iterdir())

"""Folders for temporary copies of rows, which do not outlive the process that made them."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX = "scratch-"


def _lock(path: Path) -> FileLock:
    # The system drops a lock when its process dies, which a recorded process id cannot promise.
    return FileLock(path.with_name(f"{path.name}.lock"), mode=0o600, thread_local=False)


def _erase(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()


def sweep(root: Path) -> None:
    """Erase the scratch folders under `root` whose processes have ended."""
    if not root.is_dir():
        return
    # The guard keeps a sweep from seeing a lock file that its owner has made but not yet locked.
    with _lock(root / "sweep"):
        for name in {path.name.removesuffix(".lock") for path in root.glob(f"{_PREFIX}*")}:
            lock = _lock(root / name)
            with suppress(Timeout):
                lock.acquire(blocking=False)
                _erase(root / name, lock)


@contextmanager
def scratch(root: Path) -> Iterator[Path]:
    """A fresh folder that only its owner can open. It is erased on exit, unless it was renamed to keep it."""
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    sweep(root)
    folder = root / f"{_PREFIX}{uuid.uuid4().hex}"
    lock = _lock(folder)
    with _lock(root / "sweep"):
        lock.acquire()
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        _erase(folder, lock)

"""Folders for temporary copies of rows, which do not outlive the process that made them."""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX = "scratch-"
_SECONDS_TO_LOCK = 600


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
    for name in {path.name.removesuffix(".lock") for path in root.glob(f"{_PREFIX}*")}:
        folder, lock = root / name, _lock(root / name)
        with suppress(Timeout, OSError):
            # A folder is made only once its lock is held. A new lock file alone may not be locked yet.
            if folder.exists() or Path(lock.lock_file).stat().st_mtime < time.time() - _SECONDS_TO_LOCK:
                lock.acquire(blocking=False)
                _erase(folder, lock)


@contextmanager
def scratch(root: Path) -> Iterator[Path]:
    """A fresh folder that only its owner can open. It is erased on exit, unless it was renamed to keep it."""
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    sweep(root)
    folder = root / f"{_PREFIX}{uuid.uuid4().hex}"
    lock = _lock(folder)
    lock.acquire()
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        _erase(folder, lock)

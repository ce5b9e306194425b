"""Writing the small files that stand beside a ledger."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    # Windows cannot open a folder, and has no need to.
    with suppress(PermissionError):
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_file(path: Path, content: bytes, *, durable: bool = True) -> None:
    """The file is its owner's alone, and holds the old content or the new, never a part."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}-")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
        if durable:
            flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        flush(path.parent)

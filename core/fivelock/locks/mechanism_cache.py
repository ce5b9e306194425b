"""Lock 3's passes, kept in memory and in a folder. Failures are not kept, so every query meets them afresh."""

import hashlib
import uuid
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

_passes: dict[str, str] = {}


def recall(folder: Path, check: str) -> str | None:
    """What was kept with this check's pass, or None if this code has not passed it."""
    stored = _read(folder, check)
    if stored is not None:
        return _passes.setdefault(check, stored)
    if check in _passes:
        remember(folder, check, _passes[check])
    return _passes.get(check)


def remember(folder: Path, check: str, detail: str = "") -> None:
    _passes[check] = detail
    path = _path(folder, check)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    # A folder that cannot be written costs the next process a few seconds, and nothing else.
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.touch(mode=0o600)
            draft.write_bytes(f"{_digest(check, detail)}\n{detail}".encode())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@cache
def version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


def _read(folder: Path, check: str) -> str | None:
    try:
        seal, _, detail = _path(folder, check).read_bytes().decode().partition("\n")
    except (OSError, UnicodeError):
        return None
    return detail if seal == _digest(check, detail) else None


def _path(folder: Path, check: str) -> Path:
    return folder / "mechanism" / f"{_digest(check)[:32]}.pass"


def _digest(*parts: str) -> str:
    return hashlib.sha256(ascii((_code(), *parts)).encode()).hexdigest()


@cache
def _code() -> str:
    """The versions, and the source too, since an edited checkout keeps its version."""
    digest = hashlib.sha256(" ".join(map(version, ("opendp", "duckdb", "fivelock"))).encode())
    for pattern in ("privacy/**/*.py", "engine/*.py", "locks/mechanism*.py"):
        for path in sorted(Path(__file__).parent.parent.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()

"""What to say when an integration's library is not there."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"fivelock.integrations.{extra} needs a library that cannot be imported ({error}). "
            f"In Fivelock's folder, run: pip install '.[{extra}]'"
        ) from error

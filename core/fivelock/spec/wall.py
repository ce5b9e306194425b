"""The privacy wall: a fact computed from rows without noise has a type of its own."""

from typing import Generic, NoReturn, TypeVar

T_co = TypeVar("T_co", covariant=True)


class Confidential(Generic[T_co]):
    """Holds a fact that only a steward may see.

    No public type accepts one, and it neither prints nor pickles, so the only way out is `reveal`, whose callers
    a test lists.
    """

    __slots__ = ("_fact",)

    def __init__(self, fact: T_co) -> None:
        self._fact = fact

    def reveal(self) -> T_co:
        return self._fact

    def __repr__(self) -> str:
        return "Confidential(…)"

    def __reduce__(self) -> NoReturn:
        raise TypeError("A confidential fact cannot be copied into a cache or a file.")

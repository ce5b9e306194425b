"""How a file is to be read."""

from typing import Annotated, Literal

from pydantic import Field

from fivelock.spec.model import Declaration


class ReadSettings(Declaration):
    """`[dataset.read]`. Whatever is left out is detected."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    missing: tuple[str, ...] | None = None
    names: tuple[str, ...] | None = None
    """The column names of a file that has no header row."""

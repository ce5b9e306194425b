"""How a file is to be read."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from fivelock.spec.model import Declaration

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


class ReadSettings(Declaration):
    """`[dataset.read]`. Whatever is left out is detected."""

    sheet: str | None = None
    table: str | None = None
    """The table or view of a database, or the file inside a zip archive."""
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    """The lines above the header."""
    header: bool | None = None
    """Whether the first row holds the column names."""
    footer_rows: Annotated[int, Field(ge=0, le=1000)] | None = None
    """The rows at the end, blank ones aside, that are not data. With 0, no total or remark is left out."""
    skip_bad_rows: bool | None = None
    """Leave out rows with the wrong number of fields, instead of refusing the file."""
    missing: tuple[str, ...] | None = None
    """What stands for a missing value besides a blank, in place of the usual spellings."""
    names: tuple[str, ...] | None = None
    """The column names of a file that has no header row."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is not None:
                "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError(
                f'"{encoding}" is not a known encoding; usual ones are utf-8, utf-16, windows-1252, gbk and shift-jis'
            ) from None
        return encoding

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter is None:
            return None
        delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n\0':
            raise ValueError('must be one character, such as "," or ";", or the word "tab"')
        return delimiter

    @field_validator("missing", mode="before")
    @classmethod
    def _numbers_as_text(cls, missing: object) -> object:
        if not isinstance(missing, list | tuple):
            return missing
        return [str(cell) if isinstance(cell, int | float) else cell for cell in missing]

    @field_validator("names")
    @classmethod
    def _distinct_names(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if names is None:
            return None
        names = tuple(name.strip() for name in names)
        if not names or not all(names) or len(set(names)) < len(names):
            raise ValueError("must give each column a name of its own, with none blank")
        return names

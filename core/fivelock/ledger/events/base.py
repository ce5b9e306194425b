"""What every event has."""

from typing import ClassVar

from pydantic import ConfigDict


class BaseBody:
    kind: ClassVar[str]
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="ignore", ser_json_inf_nan="constants")

    @property
    def format(self) -> int:
        return 1

"""Which entity history to build."""

from typing import Literal

from pydantic import Field, field_validator

from fraud_spark.config.base import Settings
from fraud_spark.config.periods import Duration, seconds


class HistoryConfig(Settings):
    windows: list[Duration] = Field(default=["1d", "7d", "30d"], min_length=1, max_length=8)
    pairs: Literal["first", "all", "none"] = "first"
    calendar: bool | None = None

    @field_validator("windows")
    @classmethod
    def _distinct_and_rising(cls, windows: list[str]) -> list[str]:
        by_length: dict[int, str] = {}
        for window in windows:
            length = seconds(window)
            if length == 0:
                raise ValueError(f"a window of {window} holds nothing. Give 1s or more.")
            if length in by_length:
                raise ValueError(f"{by_length[length]} and {window} are equally long. Keep one.")
            by_length[length] = window
        return sorted(windows, key=seconds)

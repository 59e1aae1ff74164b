"""Which entity history to build."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from fraud_spark.config.base import Settings
from fraud_spark.config.periods import Duration, seconds


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


Key = Annotated[list[str], BeforeValidator(_as_list)]
Aggregation = Literal["count", "sum", "mean", "min", "max", "std", "distinct", "last", "time_since"]


class AggregateConfig(Settings):
    by: Key = Field(min_length=1)
    agg: Aggregation
    of: str | None = None
    window: Duration | None = None
    """By default the longest of `windows`."""
    where: str | None = None
    table: str | None = Field(None, alias="from")
    matches: Key = Field(default_factory=list)
    """The events' columns that must equal the row's `by`, where they are others."""
    n: int = Field(1, ge=1, le=20)
    phrase: str | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.of is None and self.agg not in ("count", "time_since"):
            raise ValueError(f"`agg: {self.agg}` needs `of`, the column to take it of.")
        if self.n != 1 and self.agg != "last":
            raise ValueError("`n` is for `agg: last` alone.")
        if self.matches and len(self.matches) != len(self.by):
            raise ValueError("`matches` needs one column for each column of `by`.")
        if self.window and not seconds(self.window):
            raise ValueError(f"a window of {self.window} holds nothing. Give 1s or more.")
        return self


class HistoryConfig(Settings):
    windows: list[Duration] = Field(default=["1d", "7d", "30d"], min_length=1, max_length=8)
    pairs: Literal["first", "all", "none"] = "first"
    calendar: bool | None = None
    aggregates: dict[str, AggregateConfig] = Field(default_factory=dict, max_length=200)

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

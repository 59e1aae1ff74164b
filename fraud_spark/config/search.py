"""How a model's parameters are searched for."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from fraud_spark.config.base import Settings


class Range(Settings):
    """Whole numbers if the parameter takes only those."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("`low` must be below `high`, and above 0 with `log`.")
        return self


Space = dict[str, Range | list[Any]]
"""For each parameter, a range or the values to choose from."""


class SearchConfig(Settings):
    sampler: Literal["harmony", "tpe", "random"] = "harmony"
    trials: int | None = Field(None, ge=1, le=100_000)
    minutes: float | None = Field(None, gt=0)
    folds: int = Field(3, ge=2, le=20)
    space: dict[str, Any] = Field(default_factory=dict)
    batch: int = Field(2, ge=1, le=1000)
    max_rows: int | None = Field(None, ge=1000)
    memory_size: int = Field(8, ge=1)
    memory_rate: float = Field(0.9, ge=0, le=1)
    nudge_rate: float = Field(0.4, ge=0, le=1)
    nudge_size: float = Field(0.15, gt=0, le=1)

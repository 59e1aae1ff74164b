"""How scores become alerts."""

from typing import Self

from pydantic import Field, model_validator

from fraud_spark.config.base import Settings

_TARGETS = ("per_day", "precision", "false_positive_rate", "lowest_cost")


class AlertsConfig(Settings):
    """At most one target. With none, the threshold has the best F1."""

    per_day: float | None = Field(None, gt=0)
    precision: float | None = Field(None, gt=0, le=1)
    false_positive_rate: float | None = Field(None, gt=0, lt=1)
    lowest_cost: bool = False

    review_cost: float | None = Field(None, ge=0)
    loss_share: float = Field(1, gt=0)
    k: int = Field(100, ge=1, le=10_000)

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        given = [name for name in _TARGETS if getattr(self, name)]
        if len(given) > 1:
            raise ValueError(f"one threshold cannot aim at {' and '.join(given)}. Keep one.")
        if self.lowest_cost and self.review_cost is None:
            raise ValueError("lowest_cost needs review_cost, the cost of looking at one alert.")
        return self

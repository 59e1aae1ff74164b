"""Which entity history to build."""

from pydantic import Field

from fraud_spark.config.base import Settings
from fraud_spark.config.periods import Duration


class History(Settings):
    windows: list[Duration] = Field(default=["1d", "7d", "30d"], min_length=1, max_length=8)
    calendar: bool | None = None

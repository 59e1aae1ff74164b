"""Where a table is, how it is formatted, and what its columns are for."""

import codecs
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from fraud_spark.config.base import Settings
from fraud_spark.config.periods import TimeUnit

DecimalMark = Literal[".", ","]
DateOrder = Literal["day_first", "month_first", "year_first"]
ColumnType = Literal["number", "boolean", "category", "time", "text"]
LabelValues = bool | str | list[bool | str] | None


class SourceConfig(Settings):
    """A table, by path or by catalog name."""

    path: str | None = None
    table: str | None = None
    format: Literal["parquet", "delta", "csv"] | None = None
    where: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    date_format: str | None = None
    missing: list[str] = Field(default_factory=list)
    percentages: Literal["percent", "fraction"] | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(codecs.lookup(encoding).name)
        except LookupError:
            raise ValueError(f'"{encoding}" is not an encoding. Try cp1252 or utf-16.') from None
        return encoding

    @model_validator(mode="after")
    def _not_both(self) -> Self:
        if self.path and self.table:
            raise ValueError("give `path` or `table`, not both.")
        return self


class InputConfig(SourceConfig):
    profile: str | None = None
    date_partition: str | None = None


class ColumnsConfig(Settings):
    label: str | None = None
    positive: LabelValues = None
    negative: LabelValues = None
    id: str | None = None
    time: str | None = None
    time_unit: TimeUnit | None = None
    amount: str | None = None
    weight: str | None = None
    test: str | None = None
    outcome_time: str | None = None
    entities: list[str] = Field(default_factory=list)
    features: list[str] | None = None
    exclude: list[str] = Field(default_factory=list)
    allow: list[str] = Field(default_factory=list)
    types: dict[str, ColumnType] = Field(default_factory=dict)
    derived: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_a_positive(self) -> Self:
        if [] in (self.positive, self.negative):
            raise ValueError("a list in `positive` or `negative` needs at least one value.")
        if self.negative is not None and self.positive is None:
            raise ValueError("`negative` needs `positive`, the values that mean bad.")
        return self

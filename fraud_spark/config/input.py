"""Where a table is, how it is formatted, and what its columns are for."""

import codecs
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from fraud_spark.config.base import Settings
from fraud_spark.config.periods import TimeUnit

DecimalMark = Literal[".", ","]
DateOrder = Literal["day_first", "month_first", "year_first"]
ColumnType = Literal["number", "boolean", "category", "time", "text"]
LabelValues = bool | str | list[bool | str] | None
MissingValues = list[str | dict[str, list[str]]]
"""Values that mean missing in every column, and those that do in the named columns only."""
EntityKey = str | list[str]


def _is_value(given: Any) -> bool:
    return isinstance(given, str | int | float) and not isinstance(given, bool)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _are_values(given: Any) -> bool:
    """One value, or a list of at least one."""
    return bool(_listed(given)) and all(map(_is_value, _listed(given)))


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
    missing: MissingValues = Field(default_factory=list)
    percentages: Literal["percent", "fraction"] | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(codecs.lookup(encoding).name)
        except LookupError:
            raise ValueError(f'"{encoding}" is not an encoding. Try cp1252 or utf-16.') from None
        return encoding

    @field_validator("missing", mode="before")
    @classmethod
    def _values_or_values_by_column(cls, given: Any) -> list[Any]:
        for entry in _listed(given):
            by_column = isinstance(entry, dict) and all(map(_are_values, entry.values()))
            if not (by_column or _is_value(entry)):
                raise ValueError(
                    "expected values, as in [-999], or values by column, as in {income: [-1]}; "
                    f"found {entry!r:.80}. Put a date or a word such as no between quotes."
                )
        return [
            {name: _listed(values) for name, values in e.items()} if isinstance(e, dict) else e
            for e in _listed(given)
        ]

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
    entities: list[EntityKey | dict[str, list[EntityKey]]] = Field(default_factory=list)
    features: list[str] | None = None
    exclude: list[str] = Field(default_factory=list)
    allow: list[str] = Field(default_factory=list)
    types: dict[str, ColumnType] = Field(default_factory=dict)
    derived: dict[str, str] = Field(default_factory=dict)

    @property
    def entity_roles(self) -> list[list[list[str]]]:
        """For each entity its roles, of which most have one, and for each role its columns."""
        return [
            [_listed(role) for role in roles]
            for entry in self.entities
            for roles in (entry.values() if isinstance(entry, dict) else [[entry]])
        ]

    @field_validator("entities", mode="before")
    @classmethod
    def _columns_keys_or_roles(cls, given: Any) -> Any:
        for entry in given if isinstance(given, list | tuple) else ():
            for name, roles in entry.items() if isinstance(entry, dict) else [("", [entry])]:
                if not (roles and isinstance(roles, list | tuple) and all(map(_are_values, roles))):
                    raise ValueError(
                        "expected a column, a list of columns, or the roles of one entity, as in "
                        f"{{account: [sender, receiver]}}; found {entry!r:.80}."
                    )
                if len({len(_listed(role)) for role in roles}) > 1:
                    raise ValueError(f'each role of "{name}" needs the same number of columns.')
        return given

    @model_validator(mode="after")
    def _has_a_positive(self) -> Self:
        if [] in (self.positive, self.negative):
            raise ValueError("a list in `positive` or `negative` needs at least one value.")
        if self.negative is not None and self.positive is None:
            raise ValueError("`negative` needs `positive`, the values that mean bad.")
        return self

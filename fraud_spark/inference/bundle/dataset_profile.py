"""What a profile knows about a published table. Every name is a cleaned one.

It is all plain values, because a model keeps the profile that it was trained with.
"""

from collections.abc import Collection
from dataclasses import dataclass

from pydantic import BaseModel, Field

from fraud_spark.config.input import ColumnsConfig, ColumnType


class LabelMapping(BaseModel, frozen=True):
    """The values of a label, in lower case. Any other value is not known to be either."""

    bad: list[str]
    good: list[str]


@dataclass(frozen=True)
class ColumnExpression:
    """A column that the profile cleans or makes, where the table has all that it reads."""

    sql: str
    reads: tuple[str, ...]
    kind: ColumnType = "number"


@dataclass(frozen=True)
class StatusMapping:
    """SQL over a label that is a loan's status, given as `{status}` in lower case."""

    label: str
    running: str
    outcome_time: str
    """May also use `{time}` and `{outcome_time}`."""


class DatasetProfile(BaseModel, frozen=True, populate_by_name=True):
    name: str = ""
    signature: tuple[str, ...] = ()
    """A table that has all these columns is taken to be this one."""
    columns: ColumnsConfig = ColumnsConfig()
    label_delay: str | None = None
    label_mapping: LabelMapping | None = Field(default=None, alias="label_words")
    statuses: StatusMapping | None = None
    """Loans with statuses may still be running, so their vintages have to mature."""
    aliases: dict[str, str] = {}
    kinds: dict[str, ColumnType] = {}
    expressions: dict[str, ColumnExpression] = Field(default={}, alias="recipes")
    percentages: dict[str, str] = {}
    """Columns that some files hold as fractions, each with a rate that is never under 1%."""
    excluded: dict[str, str] = Field(default={}, alias="barred")
    """Columns that are no features, each with the reason."""
    allowed: list[str] | None = None
    """Where given, any other column is excluded as not known in time."""
    remarks: dict[str, str] = {}
    """What a reader of the results must know about how a feature was cleaned."""
    codes: dict[str, list[str]] = {}
    """For a feature that numbers its levels from 1, what people call them."""
    scores_undated: bool = False
    """Whether a row with no time is taken to happen on the day that is being scored."""

    @property
    def names(self) -> set[str]:
        """Every stored column that the profile refers to."""
        reads = [name for expression in self.expressions.values() for name in expression.reads]
        return {*self.signature, *self.kinds, *self.excluded, *(self.allowed or ()), *reads}

    def exclusion_reason(self, name: str) -> str | None:
        if name in self.excluded or self.allowed is None or name in self.allowed:
            return self.excluded.get(name)
        return f"not among the features of the {self.name} profile"

    def expressions_for(self, present: Collection[str]) -> dict[str, ColumnExpression]:
        return {n: e for n, e in self.expressions.items() if all(c in present for c in e.reads)}


def years(name: str) -> ColumnExpression:
    """From "< 1 year", which is 0, to "10+ years"."""
    number = rf"try_cast(regexp_extract({name}, r'\d+', 0) AS DOUBLE)"
    return ColumnExpression(f"IF(startswith({name}, '<'), 0, {number})", (name,))

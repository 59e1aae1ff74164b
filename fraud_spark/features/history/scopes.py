"""Which events a feature reads, for how long each one counts, and what is measured of them."""

from hashlib import sha256
from typing import Literal, NamedTuple

from fraud_spark.inference.bundle.history_plan import HistoryFeature

Kind = Literal["seen", "earlier", "distinct", "fraud", "good"]


class Source(NamedTuple):
    """The rows of a table that meet a condition, under a key. The input is the table None."""

    table: str | None
    key: tuple[str, ...]
    condition: str | None
    delay: int

    @classmethod
    def of(cls, feature: HistoryFeature) -> "Source":
        key = feature.matches or feature.entities
        return cls(feature.table, key, feature.condition, feature.delay_micros)


class Scope(NamedTuple):
    """The events that count at a time T, of those that have arrived by then.

    seen: those in (T - window, T].
    earlier: those in (T - window, T).
    distinct: of those seen, the latest with each value of the column `of`.
    fraud: those before T that became known as fraud in (T - window, T].
    good: those before T that were taken as good in (T - window, T] and not reported by T.

    A label counts for nothing once its event is a whole look-back old.
    """

    source: Source
    kind: Kind
    window: int
    of: str | None = None


class Measure(NamedTuple):
    """Something about a set of events that can be put together from any parts of it.

    `part` numbers a digit of a sum, or says how many `last` values are kept.
    """

    name: Literal[
        "count", "present", "sum", "squares", "max", "minus_min", "latest", "minus_earliest", "last"
    ]
    part: int = 0
    column: str | None = None

    @property
    def is_sum(self) -> bool:
        return self.name in ("count", "present", "sum", "squares")

    @property
    def reads_values(self) -> bool:
        return self.name not in ("count", "latest", "minus_earliest")


# The columns that Spark hands to the first pass. Times are microseconds, and hashes are 0 for null.
ROW, TIME, WANTED, FRAUD_AT, GOOD_AT = "row", "time", "wanted", "fraud_at", "good_at"
NEVER = 2**62


def hash_column(name: str) -> str:
    return f"_hash_{name}"


def value_column(name: str) -> str:
    return f"value_{name}"


def condition_column(condition: str) -> str:
    return f"meets_{_digest(condition)}"


def recurrence_column(scope: Scope) -> str:
    """How long until the next event with the same key and value. 0 for one with no value."""
    return f"recurs_{_digest((scope.source.key, scope.source.condition, scope.of))}"


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]

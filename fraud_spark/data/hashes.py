"""The input hash, by which a row is known to be unchanged.

Spark's hash skips nulls, so it gives (1, null) and (null, 1) one value. A second hash, of where the
nulls are, is mixed into the low half. The high half is of the present values alone, which is all
that the hashes stored by format 1 are of. A row's aggregates of events tables change only the
lowest bits.
"""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

_FLAGS_PER_WORD = 62
_EVENTS_BITS = 24


def input_hash(key: str, values: Sequence[str]) -> str:
    """SQL over SQL expressions. `key` is never null."""
    return f"xxhash64({', '.join([key, *values])}) ^ {null_hash(values)}"


def null_hash(values: Sequence[str]) -> str:
    """Under 2**32, and 0 for a row with no null."""
    flags = [f"IF({sql} IS NULL, {1 << n % _FLAGS_PER_WORD}L, 0L)" for n, sql in enumerate(values)]
    starts = range(0, len(flags), _FLAGS_PER_WORD)
    words = [" + ".join(flags[start : start + _FLAGS_PER_WORD]) for start in starts] or ["0L"]
    none = ", ".join(["0L"] * len(words))
    return f"shiftrightunsigned(xxhash64({', '.join(words)}) ^ xxhash64({none}), 32)"


def of_present_values(hashed: Column) -> Column:
    return F.shiftright(hashed, 32)


def events_hash(values: Sequence[str]) -> str:
    return f"shiftrightunsigned(xxhash64({', '.join(values)}), {64 - _EVENTS_BITS})"


def without_events(hashed: Column) -> Column:
    return F.shiftright(hashed, _EVENTS_BITS)

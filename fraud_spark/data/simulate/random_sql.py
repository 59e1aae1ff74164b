"""Random values as SQL hashes of the row number, so that partitioning cannot change them."""

from collections.abc import Mapping
from dataclasses import dataclass
from zlib import crc32

from pyspark.sql import DataFrame, SparkSession

from fraud_spark.errors import BadInput
from fraud_spark.runtime.cluster import default_parallelism

DAY = 86_400
PARTITION_ROWS = 2_000_000


def numbered(spark: SparkSession, rows: int, *steps: Mapping[str, str]) -> DataFrame:
    """Rows with an `id` from 0. Each step adds columns, and the last is the table."""
    if rows < 1:
        raise BadInput(f"Cannot simulate {rows} rows. Ask for 1 or more.")
    partitions = max(default_parallelism(spark), rows // PARTITION_ROWS)
    table = spark.range(rows, numPartitions=partitions)
    for step in steps:
        kept = [] if step is steps[-1] else ["*"]
        table = table.selectExpr(*kept, *(f"{sql} AS {name}" for name, sql in step.items()))
    return table


@dataclass(frozen=True)
class RandomSql:
    """Each draw has a name, and gives the same value wherever the columns `per` are the same."""

    seed: int

    def uniform(self, name: str, per: str = "id") -> str:
        """Strictly between 0 and 1."""
        return f"((shiftrightunsigned({self._hash(name, per)}, 12) + 0.5D) / {2**52}D)"

    def below(self, name: str, count: int, per: str = "id") -> str:
        return f"pmod({self._hash(name, per)}, {count})"

    def normal(self, name: str, per: str = "id") -> str:
        radius, angle = self.uniform(f"{name} radius", per), self.uniform(f"{name} angle", per)
        return f"(sqrt(-2 * ln({radius})) * cos(2 * pi() * {angle}))"

    def chance(self, name: str, probability: float | str, per: str = "id") -> str:
        return f"({self.uniform(name, per)} < {probability})"

    def choice(self, name: str, weights: Mapping[str, int], per: str = "id") -> str:
        """One of the texts, in proportion to its whole-number weight."""
        texts = [f"'{text}'" for text, weight in weights.items() for _ in range(weight)]
        return f"array({', '.join(texts)})[int({self.below(name, len(texts), per)})]"

    def with_missing(self, name: str, share: float, value: str) -> str:
        """The value, missing at random from this share of the rows."""
        return f"if({self.chance(f'{name} gap', share)}, NULL, {value})"

    def _hash(self, name: str, per: str) -> str:
        return f"xxhash64({crc32(name.encode())}L, {self.seed}L, {per})"

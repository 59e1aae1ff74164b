"""What a bounded sample of the wanted rows tells the passes before they start."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.features.history.scopes import ROW, TIME
from fraud_spark.features.history.streams import Columns

SAMPLE_ROWS = 2**19
SLICE_ROWS = 2**15
"""How many wanted rows a bucket has on average, and a slice of a large key."""
_BUCKETS = 2**8, 2**16
_MOST_SLICES = 2**12
_BITS_PER_KEY = 16


@dataclass(frozen=True)
class WantedRows:
    sample: Columns
    count: int
    extent: tuple[int, int]
    """The first and the last time."""
    slice_rows: int = SLICE_ROWS

    @classmethod
    def of(cls, rows: DataFrame) -> "WantedRows":
        """The rows have their hash, their time and the hashes of their keys."""
        sample = _collect(rows.drop(ROW).limit(SAMPLE_ROWS + 1))
        if (count := len(time := sample[TIME])) <= SAMPLE_ROWS:
            return cls(sample, count, (int(time.min()), int(time.max())) if count else (0, 0))
        count, first, last = rows.agg(F.count("*"), F.min(TIME), F.max(TIME)).collect()[0]
        sampled = rows.where(F.pmod(ROW, F.lit(count)) < SAMPLE_ROWS)
        return cls(_collect(sampled.drop(ROW)), count, (first, last))

    @property
    def is_complete(self) -> bool:
        return len(self.sample[TIME]) == self.count

    @property
    def buckets(self) -> int:
        return int(np.clip(1 << (self.count // self.slice_rows).bit_length(), *_BUCKETS))

    @property
    def sampled_per_slice(self) -> int:
        rows = max(self.slice_rows, self.count // _MOST_SLICES)
        return max(1, rows * len(self.sample[TIME]) // max(1, self.count))


@dataclass(frozen=True)
class KeyFilter:
    """A Bloom filter of the wanted rows' keys. The events of other keys need not be shuffled."""

    bits: np.ndarray | None

    @classmethod
    def of(cls, key: np.ndarray, is_complete: bool) -> "KeyFilter":
        if not is_complete:
            return cls(None)
        bits = np.zeros(8 << (len(np.unique(key)) * _BITS_PER_KEY // 8).bit_length(), bool)
        bits[key & (len(bits) - 1)] = True
        return cls(np.packbits(bits, bitorder="little"))

    def may_have(self, key: np.ndarray) -> np.ndarray:
        if self.bits is None:
            return key != 0
        byte = self.bits.take((key >> 3) & (len(self.bits) - 1))
        return ((byte >> (key.astype(np.uint8) & 7)) & 1).view(bool) & (key != 0)


def _collect(rows: DataFrame) -> Columns:
    table: pd.DataFrame = rows.toPandas()
    return {name: table[name].to_numpy(np.int64) for name in rows.columns}

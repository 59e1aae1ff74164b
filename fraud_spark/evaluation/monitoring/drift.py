"""How far new rows have moved from the training profile."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.inference.bundle.training_profile import TrainingProfile

PERIOD = "_period"
SCORE_COLUMN = "(score)"
_RARE_LEVEL = 0.01
_COUNTS = "period string, name string, bin int, rows long"


@dataclass(frozen=True)
class Drift:
    column: str
    kind: str
    rows: int
    psi: float
    missing_rate: float | None = None
    training_missing_rate: float | None = None
    unseen_rate: float | None = None
    training_unseen_rate: float | None = None


def drift(
    rows: DataFrame,
    profile: TrainingProfile,
    load: Callable[[], Callable[[pa.RecordBatch], np.ndarray]],
    without: Collection[str] = (),
) -> dict[str, list[Drift]]:
    """By `_period`, from exact counts. `rows` are model inputs, and `load` gives their scorer."""
    columns = {name: column for name, column in profile.columns.items() if name not in without}
    lows = -np.array([band.min_score for band in profile.bands])

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        score = load()
        for batch in batches:
            bins = {name: column.bins(batch[name]) for name, column in columns.items()}
            bins[SCORE_COLUMN] = np.searchsorted(lows, -score(batch))
            yield from _tallies(batch[PERIOD].dictionary_encode(), bins)

    tallies = rows.mapInArrow(task, _COUNTS).groupBy("period", "name", "bin").agg(F.sum("rows"))
    expected = {name: column.shares for name, column in columns.items()}
    expected[SCORE_COLUMN] = [band.share for band in profile.bands]
    counts: dict[str, dict[str, np.ndarray]] = defaultdict(
        lambda: {name: np.zeros(len(shares)) for name, shares in expected.items()}
    )
    for period, name, position, count in tallies.collect():
        counts[period][name][position] = count
    return {
        period: [
            _drift(name, seen, np.array(expected[name]), profile) for name, seen in by_name.items()
        ]
        for period, by_name in sorted(counts.items())
    }


def psi(counts: np.ndarray, shares: np.ndarray, sampled: int) -> float:
    """The population stability index. A bin that is empty on one side gets half a row there."""
    used = (counts > 0) | (shares > 0)
    actual = np.maximum(counts[used], 0.5) / counts.sum()
    expected = np.maximum(shares[used], 0.5 / sampled)
    actual = np.where(counts[used] > 0, actual, np.minimum(actual, expected))
    return float((actual - expected) @ np.log(actual / expected))


def _tallies(periods: pa.DictionaryArray, bins: dict[str, np.ndarray]) -> Iterator[pa.RecordBatch]:
    codes = periods.indices.to_numpy().astype(np.int64)
    for name, positions in bins.items():
        cells, rows = np.unique(codes << 32 | positions, return_counts=True)
        names, position = pa.repeat(name, len(rows)), cells.astype(np.int32)
        arrays = [periods.dictionary.take(cells >> 32), names, position, rows]
        yield pa.record_batch(arrays, ["period", "name", "bin", "rows"])


def _drift(name: str, counts: np.ndarray, shares: np.ndarray, profile: TrainingProfile) -> Drift:
    rows = int(counts.sum())
    if name == SCORE_COLUMN:
        return Drift(name, "score", rows, psi(counts, shares, profile.sampled))
    missing = float(counts[-1] / rows), float(shares[-1])
    if name in profile.numbers:
        return Drift(name, "number", rows, psi(counts, shares, profile.sampled), *missing)
    # Rare levels count as one bin, or their sampling noise would pass for drift.
    group = np.where(shares < _RARE_LEVEL, len(shares) - 2, np.arange(len(shares)))
    group[-1] = len(shares) - 1
    index = psi(np.bincount(group, counts), np.bincount(group, shares), profile.sampled)
    return Drift(
        name, "category", rows, index, *missing, float(counts[-2] / rows), float(shares[-2])
    )

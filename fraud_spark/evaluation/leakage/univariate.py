"""The average precision that one column reaches alone."""

import numpy as np

from fraud_spark.evaluation.leakage.levels import LevelCounts
from fraud_spark.evaluation.metrics.counts import BAD, GOOD, Floats, tally

_MAX_BINS, _MIN_PER_BIN = 32, 10


def precision(levels: LevelCounts, weights: Floats) -> float:
    """The best of the ways to read a column: as levels and, if numbers, as a rank or in bins."""
    candidates = [missing_precision(levels, weights)]
    mostly_repeats = len(levels.values) <= levels.counts.sum() / 2
    if mostly_repeats or not levels.ordered:
        candidates.append(_out_of_fold(levels.by_fold, weights))
    if levels.ordered and len(levels.values):
        candidates.append(_out_of_fold(_bin(levels), weights))
        missing = levels.counts[:, -1:]
        for ranked in (levels.present, levels.present[:, ::-1]):
            candidates.append(_average_precision(np.hstack([ranked, missing]), weights))
            if missing.any():
                candidates.append(_average_precision(np.hstack([missing, ranked]), weights))
    return max(candidates)


def missing_precision(levels: LevelCounts, weights: Floats) -> float:
    """From knowing only whether the value is there."""
    two = np.column_stack([levels.present.sum(axis=1), levels.counts[:, -1]])
    return max(_average_precision(two, weights), _average_precision(two[:, ::-1], weights))


def _bin(levels: LevelCounts) -> np.ndarray:
    """Cut at the quantiles of each class, so that the minority class is resolved as finely."""
    cuts = [np.array([0, len(levels.values)])]
    for counts in levels.present:
        if rows := counts.sum():
            bins = np.clip(rows // _MIN_PER_BIN, 1, _MAX_BINS)
            at = np.searchsorted(counts.cumsum(), np.linspace(1, rows, bins + 1))
            sentinels = np.flatnonzero(counts >= max(rows / _MAX_BINS, _MIN_PER_BIN))
            cuts += [at[:-1], at[-1:] + 1, sentinels, sentinels + 1]
    return np.add.reduceat(levels.by_fold, np.unique(np.concatenate(cuts)), axis=2)


def _out_of_fold(by_fold: np.ndarray, weights: Floats) -> float:
    """Score the rows of each fold by their level's share of bad rows in the other folds."""
    others = by_fold.sum(axis=1, keepdims=True) - by_fold
    held = by_fold.any(axis=0)
    good, bad = others[:, held]
    prior = by_fold[BAD].sum() / by_fold.sum()
    ranked = tally((bad + prior) / (good + bad + 1), by_fold[:, held])
    return _average_precision(ranked.sums, weights)


def _average_precision(ranked: np.ndarray, weights: Floats) -> float:
    """Of groups of sampled rows, riskiest first, at the table's counts base rate."""
    hits = np.flatnonzero(ranked[BAD])
    bad = ranked[BAD, hits]
    bad_so_far, good_so_far = (
        bad.cumsum() * weights[BAD],
        ranked[GOOD].cumsum()[hits] * weights[GOOD],
    )
    return float(np.average(bad_so_far / (bad_so_far + good_so_far), weights=bad))

"""Reduces a range of scores to a few exact sums, and merges the ranges."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fraud_spark.evaluation.metrics.counts import BAD, GOOD, Floats, ScoreCounts, pad_sums
from fraud_spark.evaluation.metrics.curve import CUTOFFS, DEFAULT_POINTS, OperatingPoints

TOP_DEPTHS = {"0_1pct": 0.001, "0_5pct": 0.005, "1pct": 0.01}
_EPSILON = float(np.finfo(float).eps)
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class QuantileSums:
    """The rows between pairs of depths, with a tie across an edge shared pro rata."""

    sums: Floats
    mean_score: Floats
    min_score: Floats
    max_score: Floats


@dataclass(frozen=True, eq=False)
class RankingSummary:
    """Of a bounded size, whatever the number of scores. The last five are sums over rows."""

    points: ScoreCounts
    """A bounded choice of scores with running sums, from the top of the whole ranking."""
    quantiles: QuantileSums
    tops: QuantileSums
    ordered_pairs: float
    precision: float
    log_loss: float
    squared_error: float
    bin_scores: Floats
    """The scores from each cut-off up to the next, added up."""

    @property
    def total(self) -> Floats:
        return self.points.sums[:, -1]


def summarise(
    counts: ScoreCounts,
    above: Floats,
    total: Floats,
    quantiles: int,
    exact_at: OperatingPoints = DEFAULT_POINTS,
) -> RankingSummary:
    """Summarise consecutive scores, given the sums over all higher scores and over all scores."""
    running = np.cumsum(counts.sums, axis=1)
    running += above[:, None]
    good, bad = counts.sums[GOOD], counts.sums[BAD]
    reach = np.concatenate([[above[GOOD] + above[BAD]], running[GOOD] + running[BAD]])
    rows = total[GOOD] + total[BAD]
    edges = np.arange(quantiles + 1) * rows / quantiles
    top_edges = np.array(list(TOP_DEPTHS.values())) * rows
    probability = counts.score.clip(0, 1)
    bins = np.searchsorted(CUTOFFS, probability, side="right") - 1
    return RankingSummary(
        points=exact_at.select(ScoreCounts(counts.score, running), total),
        quantiles=_quantile_sums(counts, reach, edges[:-1], edges[1:]),
        tops=_quantile_sums(counts, reach, np.zeros_like(top_edges), top_edges),
        ordered_pairs=np.sum(good * (running[BAD] - bad / 2)),
        precision=np.sum(bad * running[BAD] / reach[1:]),
        log_loss=np.sum(bad * log_loss(probability) + good * log_loss(1 - probability)),
        squared_error=np.sum(bad * (1 - probability) ** 2 + good * probability**2),
        bin_scores=np.bincount(bins, (good + bad) * probability, len(CUTOFFS)).astype(float),
    )


def summarise_all(
    counts: ScoreCounts, quantiles: int, exact_at: OperatingPoints = DEFAULT_POINTS
) -> RankingSummary:
    total = counts.sums.sum(axis=1)
    return summarise(counts, np.zeros_like(total), total, quantiles, exact_at)


def merge_summaries(
    ranges: Sequence[RankingSummary], exact_at: OperatingPoints = DEFAULT_POINTS
) -> RankingSummary:
    """The summary of a whole ranking from those of its ranges, in any order."""
    parts = sorted(ranges, key=lambda part: -part.points.score[0])
    points = ScoreCounts(
        np.concatenate([part.points.score for part in parts]),
        np.hstack([part.points.sums for part in parts]),
    )
    return RankingSummary(
        points=exact_at.select(points, parts[-1].total),
        quantiles=_merge_quantiles([part.quantiles for part in parts]),
        tops=_merge_quantiles([part.tops for part in parts]),
        ordered_pairs=sum(part.ordered_pairs for part in parts),
        precision=sum(part.precision for part in parts),
        log_loss=sum(part.log_loss for part in parts),
        squared_error=sum(part.squared_error for part in parts),
        bin_scores=np.sum([part.bin_scores for part in parts], axis=0),
    )


def log_loss(probability: Floats) -> Floats:
    return -np.log(probability.clip(_EPSILON, 1 - _EPSILON))


def _quantile_sums(
    counts: ScoreCounts, reach: Floats, starts: Floats, ends: Floats
) -> QuantileSums:
    """Score i holds the rows from `reach[i]` to `reach[i + 1]`."""
    size = len(starts)
    sums, mean = np.zeros((len(counts.sums), size)), np.zeros(size)
    lowest, highest = np.full(size, np.inf), np.full(size, -np.inf)
    # Rounding in a sum of weights must not bring a neighbour's score into a quantile.
    firsts = np.searchsorted(reach[1:], starts * (1 + _ROUNDING), side="right")
    stops = np.searchsorted(reach[:-1], ends * (1 - _ROUNDING), side="left")
    for index in np.flatnonzero(firsts < stops):
        first, stop, start, end = firsts[index], stops[index], starts[index], ends[index]
        inside = counts[first:stop]
        rows = np.diff(reach[first : stop + 1].clip(start, end))
        sums[:, index] = (inside.sums * (rows / (inside.sums[GOOD] + inside.sums[BAD]))).sum(axis=1)
        mean[index] = np.sum(inside.score * (rows / (end - start)))
        lowest[index], highest[index] = inside.score[-1], inside.score[0]
    return QuantileSums(pad_sums(sums), mean, lowest, highest)


def _merge_quantiles(parts: Sequence[QuantileSums]) -> QuantileSums:
    return QuantileSums(
        np.sum([part.sums for part in parts], axis=0),
        np.sum([part.mean_score for part in parts], axis=0),
        np.min([part.min_score for part in parts], axis=0),
        np.max([part.max_score for part in parts], axis=0),
    )

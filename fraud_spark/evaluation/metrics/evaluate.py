"""Lift tables, metrics and curves for scored rows whose labels are known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from fraud_spark.config.job import Config
from fraud_spark.evaluation.metrics.aggregate import summarise_by_key
from fraud_spark.evaluation.metrics.counts import BAD, BAD_AMOUNT, GOOD, GOOD_AMOUNT
from fraud_spark.evaluation.metrics.curve import DEFAULT_POINTS, Curve
from fraud_spark.evaluation.metrics.intervals import Bootstrap
from fraud_spark.evaluation.metrics.lift import LiftRow, lift_table
from fraud_spark.evaluation.metrics.ranking import Metric, metrics
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.evaluation.metrics.summary import RankingSummary
from fraud_spark.evaluation.thresholds.confusion import at_cutoffs, at_threshold


@dataclass(frozen=True)
class Evaluation:
    """How well the scores of one combination of keys rank. Weighted counts are rounded."""

    key: dict[str, str]
    rows: int
    events: int
    lift: list[LiftRow]
    metrics: dict[str, Metric]
    curve: Curve
    cutoffs: dict[float, dict[str, Metric]]
    """Empty for a slice, and for scores that are not probabilities."""


def evaluate_scores(
    scored: DataFrame, keys: Sequence[str], *, quantiles: int = 20, seed: int = 0
) -> list[Evaluation]:
    """One evaluation for each combination of the text columns `keys`, sorted by them.

    `scored` has names.SCORE and names.LABEL, and may have names.AMOUNT and names.WEIGHT. It is
    scanned once. A null key counts as empty text.
    """
    summaries = summarise_by_key(scored, keys, quantiles)
    return [
        evaluate_summary(dict(zip(keys, values, strict=True)), summaries[values], seed)
        for values in sorted(summaries)
    ]


def evaluate_at_threshold(
    key: dict[str, str], summary: RankingSummary, threshold: float, config: Config
) -> Evaluation:
    """With the metrics of the alerts too. `threshold` and `alerts.k` must be operating points."""
    is_slice = any(key.get(name, ALL) != ALL for name in ("period", "segment", "fold"))
    evaluation = evaluate_summary(key, summary, config.seed, config.alerts.k, coarse=is_slice)
    alerted = at_threshold(summary.points, threshold, config.alerts, config.seed)
    return replace(evaluation, metrics=evaluation.metrics | alerted)


def evaluate_summary(
    key: dict[str, str],
    summary: RankingSummary,
    seed: int,
    k: int = DEFAULT_POINTS.k,
    coarse: bool = False,
) -> Evaluation:
    """A `coarse` one has fewer bootstrap replicates, and no table of cut-offs."""
    running = summary.points.sums
    bootstrap = Bootstrap.of(running, seed, coarse) if summary.total[[GOOD, BAD]].all() else None
    curve = Curve(
        threshold=summary.points.score,
        rows=running[GOOD] + running[BAD],
        events=running[BAD],
        amount=running[GOOD_AMOUNT] + running[BAD_AMOUNT],
        event_amount=running[BAD_AMOUNT],
    )
    return Evaluation(
        key=key,
        rows=round(curve.rows[-1]),
        events=round(curve.events[-1]),
        lift=lift_table(summary.quantiles, bootstrap),
        metrics=metrics(summary, bootstrap, k),
        curve=curve,
        cutoffs={} if coarse else at_cutoffs(summary),
    )

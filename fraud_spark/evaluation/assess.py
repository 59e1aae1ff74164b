"""Lift tables, metrics and curves for scored rows whose labels are known."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from fraud_spark.evaluation.counts import BAD, BAD_AMOUNT, GOOD, GOOD_AMOUNT
from fraud_spark.evaluation.curve import Curve, best_f1_threshold
from fraud_spark.evaluation.lift import LiftRow, lift_table
from fraud_spark.evaluation.metrics import Metric, metrics
from fraud_spark.evaluation.ranking import summaries
from fraud_spark.evaluation.summary import Summary

__all__ = ["Assessment", "Curve", "LiftRow", "Metric", "assess", "best_f1_threshold"]


@dataclass(frozen=True)
class Assessment:
    """How well the scores of one combination of keys rank. Weighted counts are rounded."""

    key: dict[str, str]
    rows: int
    events: int
    lift: list[LiftRow]
    metrics: dict[str, Metric]
    curve: Curve


def assess(
    scored: DataFrame, keys: Sequence[str], *, quantiles: int = 20, seed: int = 0
) -> list[Assessment]:
    """One assessment for each combination of the text columns `keys`, sorted by them.

    `scored` has names.SCORE and names.LABEL, and may have names.AMOUNT and names.WEIGHT. It is
    scanned once. A null key counts as empty text.
    """
    found = summaries(scored, keys, quantiles)
    return [
        assessment(dict(zip(keys, values, strict=True)), found[values], seed)
        for values in sorted(found)
    ]


def assessment(key: dict[str, str], summary: Summary, seed: int) -> Assessment:
    running = summary.points.sums
    curve = Curve(
        threshold=summary.points.score,
        rows=running[GOOD] + running[BAD],
        events=running[BAD],
        amount=running[GOOD_AMOUNT] + running[BAD_AMOUNT],
        event_amount=running[BAD_AMOUNT],
    )
    return Assessment(
        key=key,
        rows=round(curve.rows[-1]),
        events=round(curve.events[-1]),
        lift=lift_table(summary.quantiles),
        metrics=metrics(summary, seed),
        curve=curve,
    )

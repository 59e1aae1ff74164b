"""Evaluates stored scores whose labels have arrived: as a whole, by period and by segment."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.evaluation.metrics import slices
from fraud_spark.evaluation.metrics.aggregate import summarise_by_key
from fraud_spark.evaluation.metrics.card_precision import card_precision, card_precision_by_day
from fraud_spark.evaluation.metrics.curve import OperatingPoints
from fraud_spark.evaluation.metrics.evaluate import Evaluation, evaluate_at_threshold
from fraud_spark.evaluation.metrics.precision_at_k import (
    NOT_BY_DAY,
    precision_at_k,
    precision_by_day,
)
from fraud_spark.evaluation.metrics.ranking import LOSSES, Metric
from fraud_spark.evaluation.metrics.slices import ALL, DAY, Grain, period_of
from fraud_spark.evaluation.metrics.summary import RankingSummary
from fraud_spark.names import CARD, SCORE
from fraud_spark.runtime.threads import run_parallel


def evaluate_production(
    rows: DataFrame, config: Config, threshold: float, grain: Grain | None
) -> list[Evaluation]:
    """The whole comes first. Keys hold `period` and `segment`, of which one at least is `all`."""
    whole, k, has_cards = F.lit(ALL), config.alerts.k, CARD in rows.columns
    when = period_of(F.col(DAY), grain) if grain else whole
    jobs: list = [
        lambda: _summarise(rows, config, threshold, grain),
        lambda: precision_by_day(rows, [SCORE], k, whole, grain),
        lambda: has_cards and card_precision_by_day(rows, [SCORE], k, whole, when),
    ]
    summaries, tops, cards = run_parallel(jobs)
    evaluations = []
    for period, segment in sorted(summaries, key=lambda key: (key != (ALL, ALL), key)):
        key = {"period": period, "segment": segment}
        evaluation = evaluate_at_threshold(key, summaries[period, segment], threshold, config)
        metrics = evaluation.metrics
        metrics |= precision_at_k(tops, (ALL, 0), period, k) if segment == ALL else NOT_BY_DAY
        if has_cards and segment == ALL:
            metrics |= card_precision(cards, (ALL, 0), period)
        evaluations.append(evaluation)
    return evaluations


def ranking_only(evaluation: Evaluation) -> Evaluation:
    """For scores that are percentiles."""
    undefined = Metric(None, note="needs probabilities, and this model had no labels")
    return replace(
        evaluation, metrics=evaluation.metrics | dict.fromkeys(LOSSES, undefined), cutoffs={}
    )


def _summarise(
    rows: DataFrame, config: Config, threshold: float, grain: Grain | None
) -> dict[tuple[str, ...], RankingSummary]:
    points = OperatingPoints(config.alerts.k, (threshold,))
    if within := slices.slices_of(slices.common_levels(rows), grain):
        keys = F.inline(F.array(slices.slice_of(F.lit(ALL), F.lit(ALL)), *within))
        return summarise_by_key(
            rows.select("*", keys), ("period", "segment"), config.quantiles, points
        )
    whole = summarise_by_key(rows, (), config.quantiles, points)
    return {(ALL, ALL): whole[()]} if whole else {}

"""Judges stored scores whose labels have arrived: as a whole, by period and by segment."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.evaluation.metrics.aggregate import summarise_by_key
from fraud_spark.evaluation.metrics.card_precision import card_precision, daily_precision
from fraud_spark.evaluation.metrics.curve import OperatingPoints
from fraud_spark.evaluation.metrics.evaluate import Evaluation, evaluate_at_threshold
from fraud_spark.evaluation.metrics.precision_at_k import (
    NOT_BY_DAY,
    precision_at_k,
    precision_by_day,
)
from fraud_spark.evaluation.metrics.ranking import LOSSES, Metric
from fraud_spark.evaluation.metrics.slices import (
    ALL,
    DAY,
    Grain,
    common_levels,
    period_of,
    slice_of,
    slices_of,
)
from fraud_spark.names import CARD, SCORE
from fraud_spark.runtime.threads import run_parallel


def evaluate_production(
    rows: DataFrame, config: Config, threshold: float, period: Grain | None
) -> list[Evaluation]:
    """The whole comes first. Keys hold `period` and `segment`, of which one at least is `all`."""
    whole, k = F.lit(ALL), config.alerts.k
    when = period_of(F.col(DAY), period) if period else whole
    has_days, has_cards = DAY in rows.columns, CARD in rows.columns
    jobs: list = [
        lambda: _assessed(rows, config, threshold, period),
        lambda: has_days and precision_by_day(rows, [SCORE], k, part=whole, grain=period),
        lambda: has_cards and daily_precision(rows, [SCORE], k, part=whole, period=when),
    ]
    found, tops, cards = run_parallel(jobs)

    def by_day(one: Evaluation) -> dict[str, Metric]:
        if one.key["segment"] != ALL:
            return NOT_BY_DAY
        metrics = precision_at_k(tops.get((ALL, 0), []), one.key["period"], k)
        if not has_cards:
            return metrics
        days = None if cards is None else cards.get((ALL, 0), [])
        own = days and [day for day in days if one.key["period"] in (ALL, day[0])]
        return metrics | card_precision(own)

    return [replace(one, metrics=one.metrics | by_day(one)) for one in found] if has_days else found


def ranking_only(found: Evaluation) -> Evaluation:
    """For scores that are percentiles."""
    unmeasured = Metric(None, note="needs probabilities, and this model had no labels")
    return replace(found, metrics=found.metrics | dict.fromkeys(LOSSES, unmeasured), cutoffs={})


def _assessed(
    rows: DataFrame, config: Config, threshold: float, period: Grain | None
) -> list[Evaluation]:
    keys, focus = ("period", "segment"), OperatingPoints(config.alerts.k, (threshold,))
    if within := slices_of(common_levels(rows), period):
        slices = F.inline(F.array(slice_of(F.lit(ALL), F.lit(ALL)), *within))
        found = summarise_by_key(rows.select("*", slices), keys, config.quantiles, focus)
    else:
        whole = summarise_by_key(rows, (), config.quantiles, focus)
        found = {(ALL, ALL): whole[()]} if whole else {}
    return [
        evaluate_at_threshold(
            dict(zip(keys, key, strict=True)),
            found[key],
            threshold,
            config,
            coarse=key != (ALL, ALL),
        )
        for key in sorted(found, key=lambda key: (key != (ALL, ALL), key))
    ]

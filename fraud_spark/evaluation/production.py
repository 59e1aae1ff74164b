"""Judges stored scores whose labels have arrived: as a whole, by period and by segment."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.config.job import Config
from fraud_spark.evaluation.assess import Assessment, decided
from fraud_spark.evaluation.cards import card_precision, daily_precision
from fraud_spark.evaluation.curve import Focus
from fraud_spark.evaluation.metrics import LOSSES, Metric
from fraud_spark.evaluation.ranking import summaries
from fraud_spark.evaluation.slices import (
    ALL,
    DAY,
    Grain,
    common_levels,
    period_of,
    slice_of,
    slices_of,
)
from fraud_spark.names import CARD, SCORE


def judge(
    rows: DataFrame, config: Config, threshold: float, period: Grain | None
) -> list[Assessment]:
    """The whole comes first. Keys hold `period` and `segment`, of which one at least is `all`."""
    whole = F.lit(ALL)
    jobs: list = [lambda: _assessed(rows, config, threshold, period)]
    if CARD in rows.columns:
        when = period_of(F.col(DAY), period) if period else whole
        jobs.append(
            lambda: daily_precision(rows, [SCORE], config.alerts.k, part=whole, period=when)
        )
    found, *cards = session.side_by_side(jobs)
    if not cards:
        return found
    days = None if cards[0] is None else cards[0].get((ALL, 0), [])

    def with_cards(one: Assessment) -> Assessment:
        own = days and [day for day in days if one.key["period"] in (ALL, day[0])]
        return replace(one, metrics=one.metrics | card_precision(own))

    return [with_cards(one) if one.key["segment"] == ALL else one for one in found]


def ranking_only(found: Assessment) -> Assessment:
    """For scores that are percentiles."""
    unmeasured = Metric(None, note="needs probabilities, and this model had no labels")
    return replace(found, metrics=found.metrics | dict.fromkeys(LOSSES, unmeasured), cutoffs={})


def _assessed(
    rows: DataFrame, config: Config, threshold: float, period: Grain | None
) -> list[Assessment]:
    keys, focus = ("period", "segment"), Focus(config.alerts.k, (threshold,))
    if within := slices_of(common_levels(rows), period):
        slices = F.inline(F.array(slice_of(F.lit(ALL), F.lit(ALL)), *within))
        found = summaries(rows.select("*", slices), keys, config.quantiles, focus)
    else:
        whole = summaries(rows, (), config.quantiles, focus)
        found = {(ALL, ALL): whole[()]} if whole else {}
    return [
        decided(
            dict(zip(keys, key, strict=True)),
            found[key],
            threshold,
            config,
            brief=key != (ALL, ALL),
        )
        for key in sorted(found, key=lambda key: (key != (ALL, ALL), key))
    ]

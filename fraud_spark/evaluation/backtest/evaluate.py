"""Measures a backtest's scores: with retraining and without, and by the age of the model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.evaluation.backtest.ageing import ByAge
from fraud_spark.evaluation.comparison import paired
from fraud_spark.evaluation.comparison.compare import score_column
from fraud_spark.evaluation.metrics import slices
from fraud_spark.evaluation.metrics.aggregate import summarise_by_key
from fraud_spark.evaluation.metrics.card_precision import card_precision, card_precision_by_day
from fraud_spark.evaluation.metrics.curve import OperatingPoints
from fraud_spark.evaluation.metrics.evaluate import Evaluation, evaluate_summary
from fraud_spark.evaluation.metrics.precision_at_k import (
    NOT_BY_DAY,
    DailyPrecision,
    precision_at_k,
    precision_by_day,
)
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.evaluation.metrics.summary import RankingSummary
from fraud_spark.evaluation.thresholds.confusion import at_threshold
from fraud_spark.names import ALERT, AMOUNT, CARD, LABEL, PART, SCORE, WEIGHT
from fraud_spark.runtime.threads import run_parallel

MODELS = RETRAINED, NEVER_RETRAINED = "retrained", "never_retrained"
AGED = "_aged"
"""For each row, a map from a model's age to its score."""
_SCORES = [score_column(position) for position in range(len(MODELS))]
_VARIES = Metric(None, note="differs from period to period")
Thresholds = Mapping[str, Sequence[float]]
"""By period, in their order, that of each of MODELS."""


def evaluate_backtest(rows: DataFrame, thresholds: Thresholds, config: Config) -> list[Evaluation]:
    """By period, pooled, and pooled by segment. Keys hold `model`, `period` and `segment`.

    `rows` are labelled and materialised, with their period in PART, their DAY, and a score column
    for each of MODELS.
    """
    k, has_cards = config.alerts.k, CARD in rows.columns
    jobs: list = [
        lambda: _summarise(rows, thresholds, config),
        lambda: precision_by_day(rows, _SCORES, k, F.col(PART), None),
        lambda: has_cards and card_precision_by_day(rows, _SCORES, k, F.col(PART), F.lit(ALL)),
    ]
    summaries, tops, cards = run_parallel(jobs)
    tops, cards = _pooled(tops), cards and _pooled(cards)
    evaluations = {}
    for (model, kind, period, segment), summary in summaries.items():
        if kind == ALERT:
            continue
        position, key = MODELS.index(model), {"model": model, "period": period, "segment": segment}
        evaluation = evaluate_summary(key, summary, config.seed, k, (period, segment) != (ALL, ALL))
        alerts = summaries[model, ALERT, period, segment].points
        metrics = evaluation.metrics | at_threshold(alerts, 1, config.alerts, config.seed)
        used = {t[position] for name, t in thresholds.items() if period in (ALL, name)}
        metrics["alert_threshold"] = Metric(used.pop()) if len(used) == 1 else _VARIES
        by_day = segment == ALL
        metrics |= precision_at_k(tops, (ALL, position), period, k) if by_day else NOT_BY_DAY
        if has_cards and by_day:
            metrics |= card_precision(cards, (ALL, position), period)
        evaluations[model, period, segment] = replace(evaluation, metrics=metrics)
    _add_paired_tests(rows, evaluations, list(thresholds)[1:], config.seed)
    return [evaluations[key] for key in sorted(evaluations)]


def metrics_by_age(rows: DataFrame, seed: int) -> ByAge:
    """Of rows with PART and AGED."""
    aged = rows.select("*", F.explode(AGED).alias("age", SCORE))
    return {
        (period, int(age)): evaluate_summary({}, summary, seed, coarse=True).metrics
        for (period, age), summary in sorted(summarise_by_key(aged, (PART, "age"), 2).items())
    }


def _summarise(
    rows: DataFrame, thresholds: Thresholds, config: Config
) -> dict[tuple[str, ...], RankingSummary]:
    """Pooled rows have no one threshold, so their alerts are counted as scores of 0 and 1."""
    whole = F.lit(ALL)
    within = [slices.slice_of(whole, whole), slices.slice_of(F.col(PART), whole)]
    within += slices.slices_of(slices.common_levels(rows), None)
    views = []
    for position, model in enumerate(MODELS):
        pairs = (F.lit(cell) for name, t in thresholds.items() for cell in (name, t[position]))
        score = F.col(_SCORES[position])
        alert = (score >= F.create_map(*pairs)[F.col(PART)]).cast("double")
        views += [_view(model, SCORE, score), _view(model, ALERT, alert)]
    kept = [name for name in (LABEL, AMOUNT, WEIGHT) if name in rows.columns]
    stacked = rows.select("*", F.inline(F.array(*within))).select(
        *kept, "period", "segment", F.inline(F.array(*views))
    )
    keys = ("model", "kind", "period", "segment")
    return summarise_by_key(stacked, keys, config.quantiles, OperatingPoints(config.alerts.k))


def _view(model: str, kind: str, score: Column) -> Column:
    return F.struct(F.lit(model).alias("model"), F.lit(kind).alias("kind"), score.alias(SCORE))


def _pooled(by_period: DailyPrecision) -> DailyPrecision:
    """As one part, with each day under the name of its period."""
    pooled: DailyPrecision = {}
    for (period, position), days in by_period.items():
        pooled.setdefault((ALL, position), []).extend((period, value) for _, value in days)
    return pooled


def _add_paired_tests(
    rows: DataFrame,
    evaluations: Mapping[tuple[str, str, str], Evaluation],
    periods: Sequence[str],
    seed: int,
) -> None:
    """For the `periods` in which the two are different models, and for all together."""
    if not periods:
        return
    curves = [evaluations[model, ALL, ALL].curve for model in MODELS]
    cells = paired.joint_counts(
        rows, dict(zip(_SCORES, map(paired.bin_edges, curves), strict=True))
    )
    pooled = cells.groupby(["model", "label", "challenger", "champion"], as_index=False)
    parts = {period: cells[cells["part"] == period] for period in periods}
    for period, part in (parts | {ALL: pooled.sum(numeric_only=True).assign(part=ALL)}).items():
        new, old = (evaluations[model, period, ALL].metrics for model in MODELS)
        tests = paired.compare_with_champion(part, old, new, seed)
        old |= {name.replace("champion", RETRAINED): metric for name, metric in tests.items()}

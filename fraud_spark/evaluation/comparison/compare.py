"""Evaluates several models on the same rows. Only validation rows choose anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from statistics import fmean, stdev

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.evaluation.comparison.paired import bin_edges, compare_with_champion, joint_counts
from fraud_spark.evaluation.metrics.aggregate import summarise_by_key
from fraud_spark.evaluation.metrics.card_precision import card_precision, card_precision_by_day
from fraud_spark.evaluation.metrics.curve import OperatingPoints
from fraud_spark.evaluation.metrics.evaluate import Evaluation, evaluate_at_threshold
from fraud_spark.evaluation.metrics.precision_at_k import (
    NOT_BY_DAY,
    DailyPrecision,
    precision_at_k,
    precision_by_day,
)
from fraud_spark.evaluation.metrics.ranking import Metric, as_loss
from fraud_spark.evaluation.metrics.slices import (
    ALL,
    DAY,
    Grain,
    common_levels,
    grain_for,
    slices_of,
)
from fraud_spark.evaluation.metrics.summary import RankingSummary
from fraud_spark.evaluation.thresholds.policy import ThresholdPolicy
from fraud_spark.names import AMOUNT, CARD, FOLD, LABEL, PART, SCORE, WEIGHT
from fraud_spark.runtime.threads import run_both, run_parallel

MODEL = "_model"
BY_FOLD = (
    *("log_loss", "roc_auc", "gini", "average_precision", "accuracy", "precision", "recall"),
    *("f0_5", "f1", "f2", "mcc", "negative_predictive_value", "true_negative_rate"),
    *("false_discovery_rate", "false_negative_rate", "false_omission_rate", "false_positive_rate"),
)
_KEYS = (MODEL, "split", "period", "segment")
_FOLD_SPLIT = "fold "
_FIXED_NOTE = "The chosen model raises alerts by its own rules or majority, whatever their number."


@dataclass(frozen=True)
class ModelResult:
    """The evaluations of the model at `position` in the scores."""

    position: int
    threshold: float
    notes: list[str]
    evaluations: dict[str, Evaluation]
    slices: list[Evaluation] = field(default_factory=list)


@dataclass(frozen=True)
class ScoredParts:
    """`held_out` is materialised, has PART `validation` or `test`, and a score column per model.

    `fitted_on` has the same columns for the training rows, and is read once.
    """

    held_out: DataFrame
    fitted_on: DataFrame
    fixed: Mapping[int, float]
    """The thresholds of the models that bring their own, by position."""
    models: int
    out_of_fold: bool
    has_test: bool
    has_time: bool

    @property
    def last_part(self) -> str:
        return "test" if self.has_test else "validation"

    def part(self, name: str) -> DataFrame:
        return self.held_out.where(F.col(PART) == name)


def score_column(position: int) -> str:
    return f"{SCORE}_{position}"


def by_model(models: int) -> Column:
    """Turns a score column for each model into a row for each, with MODEL and SCORE."""
    return F.posexplode(F.array(*map(score_column, range(models)))).alias(MODEL, SCORE)


def compare(scored: ScoredParts, policy: ThresholdPolicy, config: Config) -> list[ModelResult]:
    """Best first."""
    validation = scored.part("validation")
    results, sliced = run_both(
        lambda: rank_on_validation(validation, scored.models, scored.fixed, policy, config),
        lambda: _slices(scored),
    )
    slices, grain = sliced
    rows, k, champion = scored.held_out, config.alerts.k, results[0]
    scores, has_cards = [*map(score_column, range(scored.models))], CARD in rows.columns
    edges = {scores[r.position]: bin_edges(r.evaluations["validation"].curve) for r in results}
    jobs: list = [
        lambda: _summarise_held_out(scored, results, slices, config),
        lambda: _summarise_training(scored, results, config),
        lambda: scored.models > 1 and joint_counts(rows, edges),
        lambda: has_cards and card_precision_by_day(rows, scores, k, F.col(PART), F.lit(ALL)),
        lambda: scored.has_time and precision_by_day(rows, scores, k, F.col(PART), grain),
    ]
    held_out, training, pairs, cards, tops = run_parallel(jobs)
    for rank, result in enumerate(results):
        _add_evaluations(result, held_out | training, config)
        if scored.has_time:
            _add_precision_by_day(result, tops, k)
        for part in {"validation", "test"} & result.evaluations.keys():
            metrics, best = result.evaluations[part].metrics, champion.evaluations[part].metrics
            if rank:
                cells = pairs[(pairs["part"] == part) & (pairs["model"] == rank)]
                metrics |= compare_with_champion(cells, metrics, best, config.seed)
            if has_cards:
                metrics |= card_precision(cards, (part, result.position), ALL)
    return results


def rank_on_validation(
    rows: DataFrame,
    models: int,
    fixed: Mapping[int, float],
    policy: ThresholdPolicy,
    config: Config,
) -> list[ModelResult]:
    """Each model's threshold and its metrics on these validation rows, best first."""
    views = [_view(position, F.lit("validation")) for position in range(models)]
    points = OperatingPoints(config.alerts.k, tuple(fixed.values()), policy.merit)
    summaries = summarise_by_key(_stack(rows, views), _KEYS, config.quantiles, points)
    results = []
    for (position, *_), summary in summaries.items():
        given = fixed.get(int(position))
        threshold, notes = policy.fit(summary.points) if given is None else (given, [_FIXED_NOTE])
        evaluations = {"validation": evaluate_at_threshold({}, summary, threshold, config)}
        results.append(ModelResult(int(position), threshold, notes, evaluations))

    def order(result: ModelResult) -> tuple[float, int]:
        value = result.evaluations["validation"].metrics[config.choose_by].value
        return as_loss(config.choose_by, value or 0), result.position

    return sorted(results, key=order)


def _slices(scored: ScoredParts) -> tuple[list[Column], Grain | None]:
    rows, grain = scored.part(scored.last_part), None
    if scored.has_time:
        first, last = rows.agg(F.min(DAY), F.max(DAY)).collect()[0]
        grain = grain_for(first, last) if first != last else None
    return slices_of(common_levels(rows), grain), grain


def _summarise_held_out(
    scored: ScoredParts, results: Sequence[ModelResult], slices: Sequence[Column], config: Config
) -> dict[tuple[str, ...], RankingSummary]:
    """Test rows, folds and the champion's slices, in one pass."""
    positions, champion = range(scored.models), results[0].position
    views: dict[str, list[Column]] = {"validation": [], "test": []}
    if scored.has_test:
        views["test"] += [_view(position, F.col(PART)) for position in positions]
    if scored.out_of_fold:
        fold = F.concat(F.lit(_FOLD_SPLIT), F.col(FOLD).cast("string"))
        views["validation"] += [_view(position, fold) for position in positions]
    views[scored.last_part] += [_view(champion, F.col(PART), within) for within in slices]
    parts = [_stack(scored.part(part), wanted) for part, wanted in views.items() if wanted]
    if not parts:
        return {}
    return summarise_by_key(
        reduce(DataFrame.union, parts), _KEYS, config.quantiles, _points(results, config)
    )


def _summarise_training(
    scored: ScoredParts, results: Sequence[ModelResult], config: Config
) -> dict[tuple[str, ...], RankingSummary]:
    """These are most of the rows, so each carries as short a key as will do."""
    rows = scored.fitted_on.select("*", by_model(scored.models))
    summaries = summarise_by_key(rows, [MODEL], config.quantiles, _points(results, config))
    return {(model, "train", ALL, ALL): summary for (model,), summary in summaries.items()}


def _points(results: Sequence[ModelResult], config: Config) -> OperatingPoints:
    return OperatingPoints(config.alerts.k, tuple(result.threshold for result in results))


def _view(position: int, split: Column, within: Column | None = None) -> Column:
    return F.struct(
        F.lit(position).alias(MODEL),
        F.col(score_column(position)).alias(SCORE),
        split.alias("split"),
        *((F.lit(ALL) if within is None else within[key]).alias(key) for key in _KEYS[2:]),
    )


def _stack(rows: DataFrame, views: Sequence[Column]) -> DataFrame:
    kept = [name for name in (LABEL, AMOUNT, WEIGHT) if name in rows.columns]
    return rows.select(*kept, F.inline(F.array(*views)))


def _add_precision_by_day(result: ModelResult, tops: DailyPrecision, k: int) -> None:
    slices = [(evaluation.key["split"], evaluation) for evaluation in result.slices]
    for part, evaluation in [*result.evaluations.items(), *slices]:
        period = evaluation.key.get("period", ALL)
        precision = precision_at_k(tops, (part, result.position), period, k)
        by_day = part != "train" and evaluation.key.get("segment", ALL) == ALL
        evaluation.metrics.update(precision if by_day else NOT_BY_DAY)


def _add_evaluations(
    result: ModelResult, summaries: dict[tuple[str, ...], RankingSummary], config: Config
) -> None:
    folds = []
    for model, split, period, segment in sorted(summaries):
        if int(model) != result.position:
            continue
        summary, threshold = summaries[model, split, period, segment], result.threshold
        if split.startswith(_FOLD_SPLIT):
            folds.append(evaluate_at_threshold({"fold": split}, summary, threshold, config))
        elif (period, segment) != (ALL, ALL):
            key = {"split": split, "period": period, "segment": segment}
            result.slices.append(evaluate_at_threshold(key, summary, threshold, config))
        else:
            result.evaluations[split] = evaluate_at_threshold({}, summary, threshold, config)
    if len(folds) > 1:
        result.evaluations["validation"].metrics.update(_fold_statistics(folds))


def _fold_statistics(folds: Sequence[Evaluation]) -> dict[str, Metric]:
    metrics = {}
    for name in BY_FOLD:
        values = [value for fold in folds if (value := fold.metrics[name].value) is not None]
        for suffix, statistic in (("mean", fmean), ("sd", stdev)):
            metrics[f"{name}_fold_{suffix}"] = (
                Metric(statistic(values))
                if len(values) == len(folds)
                else Metric(None, note="is undefined in some fold")
            )
    return metrics

"""Measures several models on the same rows. Only validation rows choose anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from statistics import fmean, stdev

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.evaluation.comparison.paired import bin_edges, compare_with_champion, joint_counts
from fraud_spark.evaluation.metrics.aggregate import summarise_by_key
from fraud_spark.evaluation.metrics.card_precision import (
    DailyPrecision,
    card_precision,
    daily_precision,
)
from fraud_spark.evaluation.metrics.curve import OperatingPoints
from fraud_spark.evaluation.metrics.evaluate import Evaluation, evaluate_at_threshold
from fraud_spark.evaluation.metrics.precision_at_k import (
    NOT_BY_DAY,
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
from fraud_spark.runtime.threads import run_parallel

MODEL = "_model"
BY_FOLD = (
    *("log_loss", "roc_auc", "gini", "average_precision", "accuracy", "precision", "recall"),
    *("f0_5", "f1", "f2", "mcc", "negative_predictive_value", "true_negative_rate"),
    *("false_discovery_rate", "false_negative_rate", "false_omission_rate", "false_positive_rate"),
)
_KEYS = (MODEL, "split", "period", "segment")
_FOLD_SPLIT = "fold "
_OWN_THRESHOLD = (
    "The chosen model raises alerts by its own rules or majority, whatever their number."
)


@dataclass(frozen=True)
class ModelResult:
    """The figures of the model at `position` in the scores."""

    position: int
    threshold: float
    notes: list[str]
    figures: dict[str, Evaluation]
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
    first: list = [
        lambda: rank_on_validation(
            scored.part("validation"), scored.models, scored.fixed, policy, config
        ),
        lambda: _slices(scored),
    ]
    standings, (slices, grain) = run_parallel(first)
    then: list = [
        lambda: _summarised(scored, standings, slices, config),
        lambda: _in_sample(scored, standings, config),
        lambda: _pairs(scored, standings),
        lambda: _cards(scored, config.alerts.k),
        lambda: _tops(scored, config.alerts.k, grain),
    ]
    found, in_sample, pairs, cards, tops = run_parallel(then)
    found |= in_sample
    for standing in standings:
        _add_figures(standing, found, config)
        if scored.has_time:
            _add_precision_by_day(standing, tops, config.alerts.k)
    for rank, standing in enumerate(standings):
        for part in {"validation", "test"} & standing.figures.keys():
            metrics, best = standing.figures[part].metrics, standings[0].figures[part].metrics
            if rank:
                cells = pairs[(pairs["part"] == part) & (pairs["model"] == rank)]
                metrics |= compare_with_champion(cells, metrics, best, config.seed)
            if CARD in scored.held_out.columns:
                days = None if cards is None else cards.get((part, standing.position), [])
                metrics |= card_precision(days)
    return standings


def rank_on_validation(
    rows: DataFrame,
    models: int,
    fixed: Mapping[int, float],
    policy: ThresholdPolicy,
    config: Config,
) -> list[ModelResult]:
    """Each model's threshold and its figures on these validation rows, best first."""
    everyone = [_view(position, F.lit("validation")) for position in range(models)]
    focus = OperatingPoints(config.alerts.k, tuple(fixed.values()), policy.merit)
    found = summarise_by_key(_long(rows, everyone), _KEYS, config.quantiles, focus)
    standings = []
    for (position, *_), summary in found.items():
        own = fixed.get(int(position))
        threshold, notes = policy.fit(summary.points) if own is None else (own, [_OWN_THRESHOLD])
        figures = {"validation": evaluate_at_threshold({}, summary, threshold, config)}
        standings.append(ModelResult(int(position), threshold, notes, figures))

    def order(standing: ModelResult) -> tuple[float, int]:
        value = standing.figures["validation"].metrics[config.choose_by].value
        return as_loss(config.choose_by, value or 0), standing.position

    return sorted(standings, key=order)


def _slices(scored: ScoredParts) -> tuple[list[Column], Grain | None]:
    rows, grain = scored.part(scored.last_part), None
    if scored.has_time:
        first, last = rows.agg(F.min(DAY), F.max(DAY)).collect()[0]
        grain = grain_for(first, last) if first != last else None
    return slices_of(common_levels(rows), grain), grain


def _summarised(
    scored: ScoredParts, standings: Sequence[ModelResult], slices: Sequence[Column], config: Config
) -> dict[tuple[str, ...], RankingSummary]:
    """Test rows, folds and the champion's slices, in one pass."""
    everyone, champion = range(scored.models), standings[0].position
    views: dict[str, list[Column]] = {"validation": [], "test": []}
    if scored.has_test:
        views["test"] += [_view(position, F.col(PART)) for position in everyone]
    if scored.out_of_fold:
        fold = F.concat(F.lit(_FOLD_SPLIT), F.col(FOLD).cast("string"))
        views["validation"] += [_view(position, fold) for position in everyone]
    views[scored.last_part] += [_view(champion, F.col(PART), within) for within in slices]
    parts = [_long(scored.part(part), own) for part, own in views.items() if own]
    if not parts:
        return {}
    return summarise_by_key(
        reduce(DataFrame.union, parts), _KEYS, config.quantiles, _focus(standings, config)
    )


def _in_sample(
    scored: ScoredParts, standings: Sequence[ModelResult], config: Config
) -> dict[tuple[str, ...], RankingSummary]:
    """These are most of the rows, so each carries as short a key as will do."""
    rows = scored.fitted_on.select("*", by_model(scored.models))
    found = summarise_by_key(rows, [MODEL], config.quantiles, _focus(standings, config))
    return {(model, "train", ALL, ALL): summary for (model,), summary in found.items()}


def _focus(standings: Sequence[ModelResult], config: Config) -> OperatingPoints:
    return OperatingPoints(config.alerts.k, tuple(standing.threshold for standing in standings))


def _view(position: int, split: Column, within: Column | None = None) -> Column:
    return F.struct(
        F.lit(position).alias(MODEL),
        F.col(score_column(position)).alias(SCORE),
        split.alias("split"),
        *((F.lit(ALL) if within is None else within[key]).alias(key) for key in _KEYS[2:]),
    )


def _long(rows: DataFrame, views: Sequence[Column]) -> DataFrame:
    kept = [name for name in (LABEL, AMOUNT, WEIGHT) if name in rows.columns]
    return rows.select(*kept, F.inline(F.array(*views)))


def _pairs(scored: ScoredParts, standings: Sequence[ModelResult]) -> pd.DataFrame | None:
    edges = {score_column(s.position): bin_edges(s.figures["validation"].curve) for s in standings}
    return joint_counts(scored.held_out, edges) if len(edges) > 1 else None


def _cards(scored: ScoredParts, k: int) -> dict[tuple[str, int], DailyPrecision] | None:
    if CARD not in scored.held_out.columns:
        return None
    scores = [score_column(position) for position in range(scored.models)]
    return daily_precision(scored.held_out, scores, k, part=F.col(PART), period=F.lit(ALL))


def _tops(
    scored: ScoredParts, k: int, grain: Grain | None
) -> dict[tuple[str, int], DailyPrecision]:
    if not scored.has_time:
        return {}
    scores = [score_column(position) for position in range(scored.models)]
    return precision_by_day(scored.held_out, scores, k, part=F.col(PART), grain=grain)


def _add_precision_by_day(
    standing: ModelResult, tops: dict[tuple[str, int], DailyPrecision], k: int
) -> None:
    for part, one in [*standing.figures.items(), *((s.key["split"], s) for s in standing.slices)]:
        days, period = tops.get((part, standing.position), []), one.key.get("period", ALL)
        by_day = part != "train" and one.key.get("segment", ALL) == ALL
        one.metrics.update(precision_at_k(days, period, k) if by_day else NOT_BY_DAY)


def _add_figures(
    standing: ModelResult, found: dict[tuple[str, ...], RankingSummary], config: Config
) -> None:
    folds = []
    for model, split, period, segment in sorted(found):
        if int(model) != standing.position:
            continue
        is_fold, is_slice = split.startswith(_FOLD_SPLIT), (period, segment) != (ALL, ALL)
        key = {"split": split, "period": period, "segment": segment} if is_slice else {}
        summary = found[model, split, period, segment]
        one = evaluate_at_threshold(
            key, summary, standing.threshold, config, coarse=is_fold or is_slice
        )
        if is_fold:
            folds.append(one)
        elif is_slice:
            standing.slices.append(one)
        else:
            standing.figures[split] = one
    if len(folds) > 1:
        standing.figures["validation"].metrics.update(_over_folds(folds))


def _over_folds(folds: Sequence[Evaluation]) -> dict[str, Metric]:
    found = {}
    for name in BY_FOLD:
        values = [value for fold in folds if (value := fold.metrics[name].value) is not None]
        for suffix, statistic in (("mean", fmean), ("sd", stdev)):
            found[f"{name}_fold_{suffix}"] = (
                Metric(statistic(values))
                if len(values) == len(folds)
                else Metric(None, note="is undefined in some fold")
            )
    return found

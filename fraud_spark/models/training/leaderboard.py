"""Calibrates each fitted model on validation rows, measures it, and picks the champion."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.splitting.split import Split
from fraud_spark.evaluation.comparison.compare import (
    ScoredParts,
    compare,
    rank_on_validation,
    score_column,
)
from fraud_spark.evaluation.metrics.curve import Curve
from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.metrics.slices import DAY, segment_columns
from fraud_spark.evaluation.thresholds.policy import ThresholdPolicy, daily_rows
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.models.ensembles.blend import blend_weights
from fraud_spark.models.training.calibrate import (
    calibrate_models,
    calibrated_blend,
    fixed_threshold,
    on_saved_scale,
    sample_by_class,
    score_by_fold,
)
from fraud_spark.models.training.fit import FittedModel
from fraud_spark.models.training.specs import ModelSpecs
from fraud_spark.models.tuning.search import Trial
from fraud_spark.names import AMOUNT, CARD, FOLD, ID, LABEL, PART, TIME, WEIGHT
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.threads import run_both

SAMPLED_PER_CLASS = 50_000


@dataclass(frozen=True)
class LeaderboardEntry:
    """A calibrated model and, given labels, its `train`, `validation` and `test` metrics."""

    name: str
    pipeline: PipelineModel
    threshold: float
    """A score at or above this is an alert."""
    curve: Curve
    """How its scores are spread, on the rows that chose the threshold."""
    notes: list[str]
    evaluations: dict[str, Evaluation] = field(default_factory=dict)
    slices: list[Evaluation] = field(default_factory=list)
    """The champion's test rows, or else its validation rows, by period and by segment."""
    trials: Sequence[Trial] = ()

    def validation(self, metric: str) -> float:
        return float(self.evaluations["validation"].metrics[metric].value or 0)


def leaderboard(
    rows: DataFrame,
    fitted: Sequence[FittedModel],
    all_specs: ModelSpecs,
    split: Split,
    config: Config,
    traffic: DataFrame | None = None,
) -> list[LeaderboardEntry]:
    """Best first. Only validation rows decide the order and the thresholds.

    `traffic` has the rows of the same days that have no label too, which a daily budget must cover.
    """
    policy = ThresholdPolicy(
        config.alerts, daily_rows(rows, traffic) if config.alerts.per_day else 1
    )
    columns, tested = _present(rows, LABEL, AMOUNT, WEIGHT), F.col(PART) == "test"
    held_out = rows.where(tested | (F.col(FOLD) >= 0)).withColumns(
        {DAY: F.to_date(TIME), PART: F.when(tested, "test").otherwise("validation")}
    )
    validation = rows.where(F.col(FOLD) >= 0)

    def thresholds(voters: Sequence[FittedModel]) -> list[float]:
        results = rank_on_validation(
            score_by_fold(validation, voters, columns), len(voters), _fixed(voters), policy, config
        )
        return [result.threshold for result in sorted(results, key=lambda s: s.position)]

    rescale = partial(on_saved_scale, rows, split)
    models = calibrate_models(validation, fitted, all_specs, thresholds, rescale)
    may_blend = all_specs.blend and len(models) > 1
    kept = [*columns, *_present(rows, CARD, FOLD), *segment_columns(rows), DAY, PART]
    scores, fitted_on = run_both(
        lambda: checkpoint(score_by_fold(held_out, models, [*kept, ID] if may_blend else kept)),
        lambda: _fitted_on(rows, split),
    )
    if may_blend and (weights := _blend_weights(scores, len(models), split)) is not None:
        models.append(calibrated_blend(validation, models, weights, rescale))
        scores = checkpoint(score_by_fold(held_out, models, kept))
    scored = ScoredParts(
        held_out=scores,
        fitted_on=score_by_fold(fitted_on, models, _present(fitted_on, LABEL, AMOUNT, WEIGHT)),
        fixed=_fixed(models),
        models=len(models),
        out_of_fold=split.out_of_fold,
        has_test=split.test.rows > 0,
        has_time=split.span[0] is not None,
    )
    entries = []
    for result in compare(scored, policy, config):
        model, curve = models[result.position], result.evaluations["validation"].curve
        details = result.threshold, curve, result.notes, result.evaluations, result.slices
        entries.append(LeaderboardEntry(model.name, model.final, *details, model.trials))
    return entries


def _fitted_on(rows: DataFrame, split: Split) -> DataFrame:
    """Their metrics only show how much a model has memorised, so a weighted sample will do."""
    rows = rows.where(F.col(PART) == "train" if split.out_of_fold else F.col(FOLD) == -1)
    rows, size = rows.withColumn(FOLD, F.lit(-1)), split.fitted
    if size.rows - size.minority <= SAMPLED_PER_CLASS:
        return rows
    sample = sample_by_class(rows, size, SAMPLED_PER_CLASS, "training metrics")
    drawn = sample.agg(*(F.count_if(F.col(LABEL) == label) for label in (0, 1))).collect()[0]
    # So that each class still adds up to its rows.
    sizes = zip((size.rows - size.bad, size.bad), drawn, strict=True)
    good, bad = (min(SAMPLED_PER_CLASS, count) / found for count, found in sizes)
    return sample.withColumn(WEIGHT, F.col(WEIGHT) * F.when(F.col(LABEL) == 1, bad).otherwise(good))


def _blend_weights(scores: DataFrame, models: int, split: Split) -> np.ndarray | None:
    size = split.train if split.out_of_fold else split.folds.sizes[0]
    rows, names = scores.where(F.col(PART) == "validation"), [*map(score_column, range(models))]
    sample = sample_by_class(rows, size, SAMPLED_PER_CLASS, "blend")
    table: pd.DataFrame = sample.select(*names, LABEL, WEIGHT).toPandas()
    return blend_weights(*(table[columns].to_numpy(float) for columns in (names, LABEL, WEIGHT)))


def _fixed(models: Sequence[FittedModel]) -> dict[int, float]:
    thresholds = enumerate(fixed_threshold(model.final) for model in models)
    return {position: threshold for position, threshold in thresholds if threshold is not None}


def _present(rows: DataFrame, *names: str) -> list[str]:
    return [name for name in names if name in rows.columns]

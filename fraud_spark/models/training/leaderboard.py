"""Calibrates each fitted model on validation rows, measures it, and picks the champion."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.splitting.split import Split
from fraud_spark.evaluation.comparison.compare import ScoredParts, compare, rank_on_validation
from fraud_spark.evaluation.metrics.curve import Curve
from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.metrics.slices import DAY, segment_columns
from fraud_spark.evaluation.thresholds.policy import ThresholdPolicy, daily_rows
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.models.training.calibrate import (
    calibrate_models,
    fixed_threshold,
    on_saved_scale,
    score_by_fold,
)
from fraud_spark.models.training.fit import FittedModel
from fraud_spark.models.training.specs import ModelSpecs
from fraud_spark.models.tuning.search import Trial
from fraud_spark.names import AMOUNT, CARD, FOLD, LABEL, PART, TIME, WEIGHT
from fraud_spark.runtime.frames import checkpoint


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

    models = calibrate_models(
        validation, fitted, all_specs, thresholds, partial(on_saved_scale, rows, split)
    )
    fitted_on = rows.where(F.col(PART) == "train" if split.out_of_fold else F.col(FOLD) == -1)
    kept = [*columns, *_present(rows, CARD, FOLD), *segment_columns(rows), DAY, PART]
    scored = ScoredParts(
        held_out=checkpoint(score_by_fold(held_out, models, kept)),
        fitted_on=score_by_fold(fitted_on.withColumn(FOLD, F.lit(-1)), models, columns),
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


def _fixed(models: Sequence[FittedModel]) -> dict[int, float]:
    thresholds = enumerate(fixed_threshold(model.final) for model in models)
    return {position: threshold for position, threshold in thresholds if threshold is not None}


def _present(rows: DataFrame, *names: str) -> list[str]:
    return [name for name in names if name in rows.columns]

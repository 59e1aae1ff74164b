"""Calibrates each fitted model on validation rows, measures it, and picks the champion."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.config.job import Config
from fraud_spark.data.split import Split
from fraud_spark.evaluation.assess import Assessment
from fraud_spark.evaluation.comparison import Scored, compare, validated
from fraud_spark.evaluation.curve import Curve
from fraud_spark.evaluation.policy import Policy, daily_rows
from fraud_spark.evaluation.slices import DAY, segment_columns
from fraud_spark.models.fitting import Fitted
from fraud_spark.models.recipes import Lineup
from fraud_spark.models.scaling import calibrated, on_saved_scale, own_threshold, scored
from fraud_spark.models.scorer import Scorer
from fraud_spark.models.search import Trial
from fraud_spark.names import AMOUNT, CARD, FOLD, LABEL, PART, TIME, WEIGHT


@dataclass(frozen=True)
class Entry:
    """A calibrated model and, given labels, its `train`, `validation` and `test` figures."""

    name: str
    scorer: Scorer
    threshold: float
    """A score at or above this is an alert."""
    curve: Curve
    """How its scores are spread, on the rows that chose the threshold."""
    notes: list[str]
    figures: dict[str, Assessment] = field(default_factory=dict)
    slices: list[Assessment] = field(default_factory=list)
    """The champion's test rows, or else its validation rows, by period and by segment."""
    trials: Sequence[Trial] = ()

    def validation(self, metric: str) -> float:
        return float(self.figures["validation"].metrics[metric].value or 0)


def leaderboard(
    rows: DataFrame,
    fitted: Sequence[Fitted],
    lineup: Lineup,
    split: Split,
    config: Config,
    traffic: DataFrame | None = None,
) -> list[Entry]:
    """Best first. Only validation rows decide the order and the thresholds.

    `traffic` has the rows of the same days that have no label too, which a daily budget must cover.
    """
    policy = Policy(config.alerts, daily_rows(rows, traffic) if config.alerts.per_day else 1)
    measures, tested = _present(rows, LABEL, AMOUNT, WEIGHT), F.col(PART) == "test"
    held_out = rows.where(tested | (F.col(FOLD) >= 0)).withColumns(
        {DAY: F.to_date(TIME), PART: F.when(tested, "test").otherwise("validation")}
    )
    validation = rows.where(F.col(FOLD) >= 0)

    def thresholds(voters: Sequence[Fitted]) -> list[float]:
        found = validated(
            scored(validation, voters, measures), len(voters), _fixed(voters), policy, config
        )
        return [standing.threshold for standing in sorted(found, key=lambda s: s.position)]

    models = calibrated(
        validation, fitted, lineup, thresholds, partial(on_saved_scale, rows, split)
    )
    fitted_on = rows.where(F.col(PART) == "train" if split.out_of_fold else F.col(FOLD) == -1)
    kept = [*measures, *_present(rows, CARD, FOLD), *segment_columns(rows), DAY, PART]
    every = Scored(
        held_out=session.materialised(scored(held_out, models, kept)),
        fitted_on=scored(fitted_on.withColumn(FOLD, F.lit(-1)), models, measures),
        fixed=_fixed(models),
        models=len(models),
        out_of_fold=split.out_of_fold,
        has_test=split.test.rows > 0,
        has_time=split.span[0] is not None,
    )
    entries = []
    for found in compare(every, policy, config):
        model, curve = models[found.position], found.figures["validation"].curve
        own = found.notes, found.figures, found.slices, model.trials
        entries.append(Entry(model.name, model.final, found.threshold, curve, *own))
    return entries


def _fixed(models: Sequence[Fitted]) -> dict[int, float]:
    own = (own_threshold(model.final) for model in models)
    return {position: threshold for position, threshold in enumerate(own) if threshold is not None}


def _present(rows: DataFrame, *names: str) -> list[str]:
    return [name for name in names if name in rows.columns]

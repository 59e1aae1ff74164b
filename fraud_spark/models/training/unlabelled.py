"""Scores and a threshold for models that had no labels, and so cannot be compared."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.alerts import AlertsConfig
from fraud_spark.config.job import Config
from fraud_spark.evaluation.comparison.compare import MODEL, by_model
from fraud_spark.evaluation.metrics.aggregate import summarise_by_key
from fraud_spark.evaluation.metrics.curve import Curve, OperatingPoints
from fraud_spark.evaluation.metrics.evaluate import evaluate_summary
from fraud_spark.evaluation.thresholds.policy import ThresholdPolicy, daily_rows
from fraud_spark.models.training.calibrate import calibrate_models, fixed_threshold, score_by_fold
from fraud_spark.models.training.fit import FittedModel
from fraud_spark.models.training.leaderboard import LeaderboardEntry
from fraud_spark.models.training.specs import ModelSpecs
from fraud_spark.names import LABEL, WEIGHT

ALERT_SHARE = 0.01


def choose_unlabelled(
    rows: DataFrame, fitted: Sequence[FittedModel], all_specs: ModelSpecs, config: Config
) -> LeaderboardEntry:
    """The first model in the config that is no member of a vote."""
    budget = config.alerts.per_day
    share = budget / daily_rows(rows) if budget else ALERT_SHARE

    def thresholds(models: Sequence[FittedModel]) -> list[float]:
        return [threshold for threshold, _ in _thresholds_and_curves(rows, models, share, config)]

    members = {name for turn in all_specs.ensembles for vote in turn for name in vote.members}
    models = calibrate_models(rows, fitted, all_specs, thresholds)
    model, *others = (model for model in models if model.name not in members)
    ((threshold, curve),) = _thresholds_and_curves(rows, [model], share, config)
    alerted = curve.rows[curve.threshold >= threshold].max(initial=0) / curve.rows[-1]
    notes = [
        "There are no labels, so nothing shows how well this model finds fraud. A score is a "
        "percentile among the training rows, not a probability.",
        f"Alerts start at a score of {threshold:.6g}, which {alerted:.2%} of those rows reach.",
    ]
    if fixed_threshold(model.final) is None and alerted > share * (1 + 1e-9):
        notes.append(f"That is over the {share:.2%} asked for, as so many rows tie.")
    if others:
        notes.append(f'With nothing to choose by, "{model.name}" is kept. A vote would use all.')
    return LeaderboardEntry(model.name, model.final, threshold, curve, notes)


def _thresholds_and_curves(
    rows: DataFrame, models: Sequence[FittedModel], share: float, config: Config
) -> list[tuple[float, Curve]]:
    """Each model's threshold, which about that share of the rows reach, and its curve."""
    policy = ThresholdPolicy(AlertsConfig(per_day=share))
    fixed = [fixed_threshold(model.final) for model in models]
    kept = [WEIGHT] if WEIGHT in rows.columns else []
    long = score_by_fold(rows, models, kept).select(
        *kept, by_model(len(models)), F.lit(0).alias(LABEL)
    )
    points = OperatingPoints(thresholds=tuple(filter(None, fixed)), merit=policy.merit)
    summaries, results = summarise_by_key(long, [MODEL], config.quantiles, points), []
    for position, threshold in enumerate(fixed):
        summary = summaries[(str(position),)]
        best = np.argmax(policy.merit(summary.points.sums, summary.total))
        curve = evaluate_summary({}, summary, config.seed, coarse=True).curve
        results.append((threshold or float(summary.points.score[best]), curve))
    return results

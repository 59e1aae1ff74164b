"""Scores and a threshold for models that had no labels, and so cannot be compared."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.evaluation.assess import assess
from fraud_spark.evaluation.comparison import daily_rows, score_column
from fraud_spark.models.fitting import Fitted
from fraud_spark.models.leaderboard import Entry
from fraud_spark.models.recipes import Lineup
from fraud_spark.models.scaling import calibrated, own_threshold, scored
from fraud_spark.names import FOLD, LABEL, SCORE

ALERT_SHARE = 0.01


def chosen(rows: DataFrame, fitted: Sequence[Fitted], lineup: Lineup, config: Config) -> Entry:
    """The first model in the config that is no member of a vote."""
    budget = config.alerts.per_day
    share = budget / daily_rows(rows.withColumn(FOLD, F.lit(0))) if budget else ALERT_SHARE

    def thresholds(models: Sequence[Fitted]) -> list[float]:
        return [own_threshold(model.final) or float(np.clip(1 - share, 0, 1)) for model in models]

    members = {name for juries in lineup.juries for jury in juries for name in jury.members}
    model, *others = (
        m for m in calibrated(rows, fitted, lineup, thresholds) if m.name not in members
    )
    scores = scored(rows, [model], []).select(
        F.col(score_column(0)).alias(SCORE), F.lit(0).alias(LABEL)
    )
    curve, threshold = assess(scores, [])[0].curve, thresholds([model])[0]
    notes = [
        "There are no labels, so nothing shows how well this model finds fraud. A score is a "
        "percentile among the training rows, not a probability."
    ]
    if others:
        notes.append(
            f'With nothing to choose by, "{model.name}" is kept. A vote would use them all.'
        )
    return Entry(model.name, model.final, threshold, curve, notes)

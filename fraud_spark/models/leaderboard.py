"""Calibrates each fitted model on validation rows, measures it, and picks the champion."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from fraud_spark import session
from fraud_spark.config.job import Config
from fraud_spark.data.split import Split
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.assess import Assessment
from fraud_spark.evaluation.comparison import MODEL, Scored, compare, daily_rows, score_column
from fraud_spark.evaluation.policy import Policy
from fraud_spark.evaluation.slices import DAY, segment_columns
from fraud_spark.features.columns import quoted
from fraud_spark.models.calibration import Calibration, calibrate
from fraud_spark.models.fitting import Fitted
from fraud_spark.models.scorer import VIEW, Scorer, score_views
from fraud_spark.names import AMOUNT, CARD, FOLD, LABEL, PART, SCORE, TIME, WEIGHT

_BINS_PER_UNIT = 100
_MARGIN_LIMIT = 30


@dataclass(frozen=True)
class Entry:
    """A calibrated model and its figures on `train`, `validation` and, if any, `test` rows."""

    name: str
    scorer: Scorer
    figures: dict[str, Assessment]
    threshold: float
    """A score at or above this is an alert."""
    notes: list[str]
    slices: list[Assessment]
    """The champion's test rows, or else its validation rows, by period and by segment."""

    def validation(self, metric: str) -> float:
        return float(self.figures["validation"].metrics[metric].value or 0)


def leaderboard(
    rows: DataFrame, models: Sequence[Fitted], split: Split, config: Config
) -> list[Entry]:
    """Best first. Only validation rows decide the order and the thresholds."""
    has_time = split.span[0] is not None
    models = [*map(_calibrated, models, _calibrations(rows, models))]
    fitted_on = F.col(PART) == "train" if split.out_of_fold else F.col(FOLD) == -1
    views = [(model.final, fitted_on) for model in models]
    in_sample = score_views(rows.where(fitted_on), views, _present(rows, LABEL, AMOUNT, WEIGHT))
    scored = Scored(
        held_out=session.materialised(_held_out(rows, models)),
        fitted_on=in_sample.withColumnRenamed(VIEW, MODEL),
        models=len(models),
        out_of_fold=split.out_of_fold,
        has_test=split.test.rows > 0,
        has_time=has_time,
    )
    policy = Policy(config.alerts, daily_rows(rows) if config.alerts.per_day else 1)
    entries = []
    for found in compare(scored, policy, config):
        model = models[found.position]
        entries.append(
            Entry(
                model.name, model.final, found.figures, found.threshold, found.notes, found.slices
            )
        )
    return entries


def _held_out(rows: DataFrame, models: Sequence[Fitted]) -> DataFrame:
    """Each validation and test row, with a score from each model that was not fitted on it."""
    kept = [*_present(rows, LABEL, AMOUNT, WEIGHT, CARD, FOLD), *segment_columns(rows), DAY, PART]
    scores = [score_column(position) for position in range(len(models))]
    tested = F.col(PART) == "test"
    inputs = (
        rows.where(tested | (F.col(FOLD) >= 0))
        .withColumns({DAY: F.to_date(TIME), PART: F.when(tested, "test").otherwise("validation")})
        .selectExpr(*quoted([*kept, *models[0].final.columns]))
    )
    scorers = [[*model.by_fold, model.final] for model in models]

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        loaded = [[scorer.load() for scorer in own] for own in scorers]
        for batch in batches:
            # Test rows have no fold, and take the last scorer.
            folds = batch[FOLD].fill_null(-1).to_numpy()
            for fold in np.unique(folds):
                picked = batch.filter(folds == fold)
                found = [own[fold](picked) for own in loaded]
                yield pa.record_batch([*picked.select(kept).columns, *found], [*kept, *scores])

    schema = StructType([inputs.schema[name] for name in kept])
    for name in scores:
        schema.add(name, "double")
    return inputs.mapInArrow(task, schema)


def _present(rows: DataFrame, *names: str) -> list[str]:
    return [name for name in names if name in rows.columns]


def _calibrated(model: Fitted, calibration: Calibration) -> Fitted:
    def calibrated(scorer: Scorer) -> Scorer:
        return scorer.model_copy(update={"calibration": calibration})

    return Fitted(model.name, [*map(calibrated, model.by_fold)], calibrated(model.final))


def _calibrations(rows: DataFrame, models: Sequence[Fitted]) -> list[Calibration]:
    views = [
        (scorer, F.col(FOLD) == k) for model in models for k, scorer in enumerate(model.by_fold)
    ]
    margins = score_views(rows.where(F.col(FOLD) >= 0), views, _present(rows, LABEL, WEIGHT))
    margin = F.greatest(F.lit(-_MARGIN_LIMIT), F.least(F.lit(_MARGIN_LIMIT), F.col(SCORE)))
    model = F.floor(F.col(VIEW) / len(models[0].by_fold))
    weight = F.col(WEIGHT) if WEIGHT in rows.columns else F.lit(1)
    bins = margins.groupBy(model, F.round(margin * _BINS_PER_UNIT)).agg(
        F.sum(weight), F.sum(weight * F.col(LABEL)), F.sum(weight * weight * F.col(LABEL))
    )
    counts = np.array(sorted(bins.collect()), dtype=float)
    return [_calibration(*counts[counts[:, 0] == n, 1:].T) for n in range(len(models))]


def _calibration(
    bins: np.ndarray, rows: np.ndarray, bad: np.ndarray, squares: np.ndarray
) -> Calibration:
    if not 0 < bad.sum() < rows.sum():
        raise BadInput(
            "Every validation row of one class has a weight of 0. Give both classes some weight."
        )
    # Scaling the weights up must not pass for more evidence.
    unit = squares.sum() / bad.sum()
    return calibrate(bins / _BINS_PER_UNIT, rows / unit, bad / unit)

"""Calibrates each fitted model on validation rows, measures it, and picks the champion."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.split import Split
from fraud_spark.evaluation.assess import Assessment, assess
from fraud_spark.models.calibration import Calibration, calibrate
from fraud_spark.models.fitting import Fitted
from fraud_spark.models.scorer import VIEW, Scorer, score_views
from fraud_spark.names import AMOUNT, FOLD, LABEL, PART, SCORE

_BINS_PER_UNIT = 100
_MARGIN_LIMIT = 30


@dataclass(frozen=True)
class Entry:
    """A calibrated model and its figures on `train`, `validation` and, if any, `test` rows."""

    name: str
    scorer: Scorer
    figures: dict[str, Assessment]

    def validation(self, metric: str) -> float:
        return float(self.figures["validation"].metrics[metric].value or 0)


def leaderboard(
    rows: DataFrame,
    models: Sequence[Fitted],
    split: Split,
    choose_by: str,
    quantiles: int,
    seed: int,
) -> list[Entry]:
    """Best first. Only validation rows decide the order."""
    calibrations = _calibrations(rows, models)
    fitted_on = F.col(PART) == "train" if split.out_of_fold else F.col(FOLD) == -1
    views, keys, finals = [], [], {}
    for model, calibration in zip(models, calibrations, strict=True):
        final, *by_fold = (
            scorer.model_copy(update={"calibration": calibration})
            for scorer in (model.final, *model.by_fold)
        )
        finals[model.name] = final
        views += [(final, fitted_on), (final, F.col(PART) == "test"), *_held_out(by_fold)]
        keys += [(model.name, part) for part in ("train", "test", *["validation"] * len(by_fold))]
    distinct = list(dict.fromkeys(keys))
    key = F.array(*(F.lit(str(distinct.index(key))) for key in keys))[F.col(VIEW)]
    scored = score_views(rows, views, [LABEL, AMOUNT]).withColumn("key", key)
    figures: dict[str, dict[str, Assessment]] = {name: {} for name in finals}
    for found in assess(scored, ["key"], quantiles=quantiles, seed=seed):
        name, part = distinct[int(found.key["key"])]
        figures[name][part] = found
    entries = [Entry(name, scorer, figures[name]) for name, scorer in finals.items()]
    sign = 1 if choose_by == "log_loss" else -1
    return sorted(entries, key=lambda entry: sign * entry.validation(choose_by))


def _held_out(by_fold: Sequence[Scorer]) -> list[tuple[Scorer, Column]]:
    return [(scorer, F.col(FOLD) == fold) for fold, scorer in enumerate(by_fold)]


def _calibrations(rows: DataFrame, models: Sequence[Fitted]) -> list[Calibration]:
    views = [view for model in models for view in _held_out(model.by_fold)]
    margins = score_views(rows.where(F.col(FOLD) >= 0), views, [LABEL])
    margin = F.greatest(F.lit(-_MARGIN_LIMIT), F.least(F.lit(_MARGIN_LIMIT), F.col(SCORE)))
    model = F.floor(F.col(VIEW) / len(models[0].by_fold))
    bins = margins.groupBy(model, F.round(margin * _BINS_PER_UNIT)).agg(F.count("*"), F.sum(LABEL))
    counts = np.array(sorted(bins.collect()), dtype=float)
    mine = (counts[counts[:, 0] == number] for number in range(len(models)))
    return [calibrate(own[:, 1] / _BINS_PER_UNIT, own[:, 2], own[:, 3]) for own in mine]

"""Turns fitted models' margins into scores, and builds the votes on those."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.data.splitting.split import Split
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.comparison.compare import MODEL, by_model, score_column
from fraud_spark.features.columns import all_quoted
from fraud_spark.features.sample import hash_uniform
from fraud_spark.inference.calibration import (
    BINS_PER_UNIT,
    MARGIN_LIMIT,
    TIE_BREAK,
    CalibrationModel,
    Percentiles,
    QuantileMap,
)
from fraud_spark.inference.pipeline import PipelineModel, ScoringCache, append_columns
from fraud_spark.models.calibration import fit_calibration
from fraud_spark.models.ensembles.blend import Blend
from fraud_spark.models.training.fit import FittedModel
from fraud_spark.models.training.specs import EnsembleSpec, ModelSpecs
from fraud_spark.names import FOLD, ID, LABEL, PART, SCORE, WEIGHT

Thresholds = Callable[[Sequence[FittedModel]], Sequence[float]]
Rescale = Callable[[Sequence[FittedModel]], Sequence[FittedModel]]
BLEND = "blend"
_MAPPED_ROWS_PER_CLASS = 20_000
_MAPPED_CELLS_PER_CLASS = 10_000_000


def score_by_fold(rows: DataFrame, models: Sequence[FittedModel], keep: Sequence[str]) -> DataFrame:
    """A score from each model: by the fit of the row's fold or, for a row with none, the final."""
    pipelines = [[*model.by_fold, model.final] for model in models]
    names = [score_column(position) for position in range(len(models))]

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        cache = ScoringCache()
        for batch in batches:
            folds = batch[FOLD].fill_null(-1).to_numpy()
            for fold in (present := np.unique(folds)):
                picked = batch.filter(folds == fold) if len(present) > 1 else batch
                scores = cache.scores([by_fold[fold] for by_fold in pipelines], picked)
                yield append_columns(picked.select(keep), dict(zip(names, scores, strict=True)))

    columns = dict.fromkeys([*keep, FOLD, *(name for m in models for name in m.final.columns)])
    if ID in rows.columns:
        rows, columns[TIE_BREAK] = rows.withColumn(TIE_BREAK, hash_uniform(0, TIE_BREAK)), None
    schema = StructType([rows.schema[name] for name in keep])
    for name in names:
        schema.add(name, "double")
    return rows.selectExpr(*all_quoted(columns)).mapInArrow(task, schema)


def calibrate_models(
    rows: DataFrame,
    fitted: Sequence[FittedModel],
    all_specs: ModelSpecs,
    thresholds: Thresholds,
    rescale: Rescale = list,
) -> list[FittedModel]:
    """All the models, in the config's order. `rows` are the validation rows or, with no labels,
    the training rows."""
    models = _calibrate(rows, rescale(fitted))
    for ensembles in all_specs.ensembles:
        names = dict.fromkeys(n for e in ensembles if e.vote.uses_thresholds for n in e.members)
        voters = [models[name] for name in names]
        cuts = dict(zip(names, thresholds(voters), strict=True)) if voters else {}
        models |= _calibrate(rows, rescale([_vote(spec, models, cuts) for spec in ensembles]))
    return [models[name] for name in all_specs.names if name in models]


def calibrated_blend(
    rows: DataFrame, models: Sequence[FittedModel], weights: np.ndarray, rescale: Rescale
) -> FittedModel:
    """Of the calibrated `models` that have a weight."""
    members = {model.name: model for model, weight in zip(models, weights, strict=True) if weight}
    spec = EnsembleSpec(BLEND, Blend(weights=tuple(weights[weights > 0].tolist())), tuple(members))
    return _calibrate(rows, rescale([_vote(spec, members, {})]))[BLEND]


def on_saved_scale(
    rows: DataFrame, split: Split, models: Sequence[FittedModel]
) -> Sequence[FittedModel]:
    """With a quantile map on each fold's fit, where the saved model is another fit."""
    if not split.out_of_fold or all(m.by_fold[0].predictor is m.final.predictor for m in models):
        return models
    fits = [FittedModel(m.name, [], pipeline) for m in models for pipeline in (*m.by_fold, m.final)]
    limit = min(_MAPPED_ROWS_PER_CLASS, _MAPPED_CELLS_PER_CLASS // len(fits))
    fitted_on = {f"_fitted_on_{n}": fold.fitting for n, fold in enumerate(split.each_fold())}
    sample = sample_by_class(rows.where(F.col(PART) == "train"), split.train, limit, "quantile map")
    sample = sample.withColumns(fitted_on).withColumn(FOLD, F.lit(-1))
    table: pd.DataFrame = score_by_fold(sample, fits, [WEIGHT, *fitted_on]).toPandas()
    weights, masks = table[WEIGHT].to_numpy(), [table[name].to_numpy() for name in fitted_on]
    margins, rescaled = (table[score_column(n)].to_numpy() for n in range(len(fits))), []
    for model in models:
        *by_fold, final = islice(margins, len(fitted_on) + 1)
        maps = [
            QuantileMap.of(margin[mask], final[mask], weights[mask])
            for margin, mask in zip(by_fold, masks, strict=True)
        ]
        mapped = zip(model.by_fold, maps, strict=True)
        folds = [fit.model_copy(update={"quantile_map": map_}) for fit, map_ in mapped]
        rescaled.append(replace(model, by_fold=folds))
    return rescaled


def sample_by_class(rows: DataFrame, size: ClassCounts, limit: int, purpose: str) -> DataFrame:
    """Up to about `limit` rows of each class, with a WEIGHT by which they stand for all."""
    good, bad = (limit / max(limit, count) for count in (size.rows - size.bad, size.bad))
    share = F.when(F.col(LABEL) == 1, bad).otherwise(good)
    weight = (F.col(WEIGHT) if WEIGHT in rows.columns else F.lit(1.0)) / share
    return rows.where(hash_uniform(0, purpose) < share).withColumn(WEIGHT, weight)


def fixed_threshold(pipeline: PipelineModel) -> float | None:
    """Where the model itself, and no policy, says which rows are alerts."""
    decision = pipeline.predictor.decision
    if decision is None or pipeline.calibration is None:
        return None
    return float(pipeline.calibration.probability(np.array([decision]))[0])


def _vote(
    ensemble: EnsembleSpec, models: Mapping[str, FittedModel], thresholds: Mapping[str, float]
) -> FittedModel:
    def of(*members: PipelineModel) -> PipelineModel:
        return PipelineModel(
            numbers=[*dict.fromkeys(name for member in members for name in member.numbers)],
            categories=[*dict.fromkeys(name for member in members for name in member.categories)],
            steps=[],
            predictor=ensemble.vote.combine(ensemble.members, thresholds),
            conditions={name: sql for member in members for name, sql in member.conditions.items()},
            members=list(members),
        )

    members = [models[name] for name in ensemble.members]
    by_fold = [*map(of, *(member.by_fold for member in members))]
    return FittedModel(ensemble.name, by_fold, of(*(member.final for member in members)))


def _calibrate(rows: DataFrame, models: Sequence[FittedModel]) -> dict[str, FittedModel]:
    counts, calibrated = _count_by_margin(rows, models), {}
    for position, model in enumerate(models):
        bins, size, bad, squares = counts[counts[:, 0] == position, 1:].T
        margins = bins / BINS_PER_UNIT
        if not np.isfinite(margins).all():
            raise BadInput(f'Model "{model.name}" failed: it gives some rows no score.')
        scale = (
            _fit_weighted(margins, size, bad, squares)
            if model.by_fold
            else Percentiles.of(margins, size)
        )
        update = {"calibration": scale}
        calibrated[model.name] = model.map(partial(PipelineModel.model_copy, update=update))
    return calibrated


def _count_by_margin(rows: DataFrame, models: Sequence[FittedModel]) -> np.ndarray:
    """For each model and bin: the weight of all rows, that of the bad ones, and its square."""
    kept = [name for name in (LABEL, WEIGHT) if name in rows.columns]
    margin = F.greatest(F.lit(-MARGIN_LIMIT), F.least(F.lit(MARGIN_LIMIT), F.col(SCORE)))
    margin = F.when(F.isnan(SCORE), F.col(SCORE)).otherwise(margin)
    weight = F.col(WEIGHT) if WEIGHT in kept else F.lit(1)
    bad = weight * F.coalesce(LABEL, F.lit(0))
    bins = (
        score_by_fold(rows, models, kept)
        .select(*kept, by_model(len(models)))
        .groupBy(MODEL, F.round(margin * BINS_PER_UNIT))
    )
    return np.array(
        sorted(bins.agg(F.sum(weight), F.sum(bad), F.sum(weight * bad)).collect()), float
    )


def _fit_weighted(
    margins: np.ndarray, rows: np.ndarray, bad: np.ndarray, squares: np.ndarray
) -> CalibrationModel:
    if not 0 < bad.sum() < rows.sum():
        raise BadInput(
            "Every validation row of one class has a weight of 0. Give both classes some weight."
        )
    # Scaling the weights up must not pass for more evidence.
    unit = squares.sum() / bad.sum()
    return fit_calibration(margins, rows / unit, bad / unit)

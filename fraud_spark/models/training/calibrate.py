"""Turns fitted models' margins into scores, and builds the votes on those."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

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
from fraud_spark.models.ensembles.voting import HardVote, SoftVote
from fraud_spark.models.training.fit import FittedModel
from fraud_spark.models.training.specs import EnsembleSpec, ModelSpecs
from fraud_spark.names import FOLD, ID, LABEL, PART, SCORE, WEIGHT

Thresholds = Callable[[Sequence[FittedModel]], Sequence[float]]
Rescale = Callable[[Sequence[FittedModel]], Sequence[FittedModel]]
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
                scores = cache.scores([own[fold] for own in pipelines], picked)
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
    done = _scaled(rows, rescale(fitted))
    for ensembles in all_specs.ensembles:
        hard = [ensemble for ensemble in ensembles if isinstance(ensemble.vote, HardVote)]
        voters = [
            done[name] for name in dict.fromkeys(n for ensemble in hard for n in ensemble.members)
        ]
        own = dict(zip((v.name for v in voters), thresholds(voters), strict=True)) if hard else {}
        done |= _scaled(rows, rescale([_vote(ensemble, done, own) for ensemble in ensembles]))
    return [done[name] for name in all_specs.names]


def on_saved_scale(
    rows: DataFrame, split: Split, models: Sequence[FittedModel]
) -> Sequence[FittedModel]:
    """With a quantile map on each fold's fit, where the saved model is another fit."""
    if not split.out_of_fold or all(m.by_fold[0].predictor is m.final.predictor for m in models):
        return models
    fits = [FittedModel(m.name, [], pipeline) for m in models for pipeline in (*m.by_fold, m.final)]
    most = min(_MAPPED_ROWS_PER_CLASS, _MAPPED_CELLS_PER_CLASS // len(fits))
    sizes = split.train.rows - split.train.bad, split.train.bad
    good, bad = (min(1.0, most / size) for size in sizes)
    share = F.when(F.col(LABEL) == 1, bad).otherwise(good)
    weight = (F.col(WEIGHT) if WEIGHT in rows.columns else F.lit(1.0)) / share
    learned = {f"_learned_{n}": fold.fitting for n, fold in enumerate(split.each_fold())}
    sample = rows.where((F.col(PART) == "train") & (hash_uniform(0, "quantile map") < share))
    sample = sample.withColumns(learned | {WEIGHT: weight}).withColumn(FOLD, F.lit(-1))
    table: pd.DataFrame = score_by_fold(sample, fits, [WEIGHT, *learned]).toPandas()
    weights, rows_of = table[WEIGHT].to_numpy(), [table[name].to_numpy() for name in learned]
    margins, found = (table[score_column(n)].to_numpy() for n in range(len(fits))), []
    for model in models:
        *by_fold, final = islice(margins, len(learned) + 1)
        maps = [
            QuantileMap.of(margin[own], final[own], weights[own])
            for margin, own in zip(by_fold, rows_of, strict=True)
        ]
        mapped = zip(model.by_fold, maps, strict=True)
        folds = [pipeline.model_copy(update={"quantile_map": own}) for pipeline, own in mapped]
        found.append(replace(model, by_fold=folds))
    return found


def own_threshold(pipeline: PipelineModel) -> float | None:
    decision = pipeline.predictor.decision
    if decision is None or pipeline.calibration is None:
        return None
    return float(pipeline.calibration.probability(np.array([decision]))[0])


def _vote(
    ensemble: EnsembleSpec, models: Mapping[str, FittedModel], thresholds: Mapping[str, float]
) -> FittedModel:
    if isinstance(ensemble.vote, HardVote):
        ballot = ensemble.vote.ballot([thresholds[name] for name in ensemble.members])
    else:
        assert isinstance(ensemble.vote, SoftVote)
        ballot = ensemble.vote.ballot(len(ensemble.members))

    def of(*members: PipelineModel) -> PipelineModel:
        return PipelineModel(
            numbers=members[0].numbers,
            categories=members[0].categories,
            steps=[],
            predictor=ballot.model_copy(),
            conditions={name: sql for own in members for name, sql in own.conditions.items()},
            members=list(members),
        )

    members = [models[name] for name in ensemble.members]
    by_fold = [*map(of, *(member.by_fold for member in members))]
    return FittedModel(ensemble.name, by_fold, of(*(member.final for member in members)))


def _scaled(rows: DataFrame, models: Sequence[FittedModel]) -> dict[str, FittedModel]:
    counts, found = _by_margin(rows, models), {}
    for position, model in enumerate(models):
        bins, size, bad, squares = counts[counts[:, 0] == position, 1:].T
        margins = bins / BINS_PER_UNIT
        if not np.isfinite(margins).all():
            raise BadInput(f'Model "{model.name}" failed: it gives some rows no score.')
        scale = (
            _calibration(margins, size, bad, squares)
            if model.by_fold
            else Percentiles.of(margins, size)
        )
        *by_fold, final = (
            pipeline.model_copy(update={"calibration": scale})
            for pipeline in (*model.by_fold, model.final)
        )
        found[model.name] = replace(model, by_fold=by_fold, final=final)
    return found


def _by_margin(rows: DataFrame, models: Sequence[FittedModel]) -> np.ndarray:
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


def _calibration(
    margins: np.ndarray, rows: np.ndarray, bad: np.ndarray, squares: np.ndarray
) -> CalibrationModel:
    if not 0 < bad.sum() < rows.sum():
        raise BadInput(
            "Every validation row of one class has a weight of 0. Give both classes some weight."
        )
    # Scaling the weights up must not pass for more evidence.
    unit = squares.sum() / bad.sum()
    return fit_calibration(margins, rows / unit, bad / unit)

"""Fitted transforms, a predictor and its calibration, from a batch of features to scores."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field, InstanceOf

from fraud_spark.inference.calibration import TIE_BREAK, CalibrationModel, Percentiles, QuantileMap
from fraud_spark.inference.predictors.base import Margin
from fraud_spark.inference.predictors.kinds import AnyPredictor
from fraud_spark.inference.predictors.rules import Condition
from fraud_spark.inference.transforms.batch import FeatureBatch
from fraud_spark.inference.transforms.kinds import AnyTransform


class PipelineModel(BaseModel, frozen=True, extra="forbid"):
    """From typed columns to a probability. Without a calibration it gives the raw margin."""

    numbers: list[str]
    categories: list[str]
    steps: list[AnyTransform]
    predictor: AnyPredictor
    calibration: CalibrationModel | Percentiles | None = None
    conditions: dict[str, Condition] = {}
    """The SQL rules of this model and its members, which Spark computes, by their column."""
    members: list["PipelineModel"] = []
    """Their scores are all that a vote sees, and further numbers for any other model."""
    quantile_map: InstanceOf[QuantileMap] | None = Field(None, exclude=True)
    """For a fold's fit, which stands in for the saved model and is never stored."""
    fill_values: dict[str, float] = {}
    """For numbers that were never missing in training. A tree would take NaN for an extreme."""

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *self.categories, *self.conditions]

    @property
    def gives_percentiles(self) -> bool:
        return isinstance(self.calibration, Percentiles)

    def transform(self, rows: pa.RecordBatch) -> FeatureBatch:
        return ScoringCache().transform(self, rows, {})

    def load(self) -> Callable[[pa.RecordBatch], np.ndarray]:
        cache = ScoringCache()
        return lambda rows: cache.scores([self], rows)[0]

    def with_fill_values(self, values: Mapping[str, float]) -> "PipelineModel":
        members = [member.with_fill_values(values) for member in self.members]
        return self.model_copy(update={"fill_values": dict(values), "members": members})


class ScoringCache:
    """Runs several pipelines on a batch. A step or a member that they share is computed once."""

    def __init__(self) -> None:
        self._loaded: dict[int, Margin] = {}

    def scores(self, pipelines: Sequence[PipelineModel], rows: pa.RecordBatch) -> list[np.ndarray]:
        results: dict[Hashable, Any] = {}
        return [self._score(pipeline, rows, results) for pipeline in pipelines]

    def transform(
        self, pipeline: PipelineModel, rows: pa.RecordBatch, results: dict[Hashable, Any]
    ) -> FeatureBatch:
        scores = [self._score(member, rows, results) for member in pipeline.members]
        start = type(pipeline.predictor).features
        key: tuple = (start, *pipeline.conditions, *(id(m.predictor) for m in pipeline.members))
        if key not in results:
            batch = FeatureBatch.of(
                rows, [*pipeline.numbers, *pipeline.conditions], pipeline.categories
            )
            filled = {
                name: np.nan_to_num(batch.numbers[name], nan=value)
                for name, value in pipeline.fill_values.items()
                if rows[name].null_count
            }
            inputs = replace(batch, numbers=batch.numbers | filled)
            results[key] = start(inputs, {member_column(n): s for n, s in enumerate(scores)})
        for step in pipeline.steps:
            before, key = key, (*key, id(step))
            if key not in results:
                results[key] = step.apply(results[before])
        return results[key]

    def _score(
        self, pipeline: PipelineModel, rows: pa.RecordBatch, results: dict[Hashable, Any]
    ) -> np.ndarray:
        predictor, key = pipeline.predictor, id(pipeline.predictor)
        if key not in self._loaded:
            self._loaded[key] = predictor.load()
        if key not in results:
            matrix = self.transform(pipeline, rows, results).matrix(predictor.precision)
            results[key] = self._loaded[key](matrix)
        margin = results[key]
        if pipeline.quantile_map:
            margin = pipeline.quantile_map.apply(margin, rows[TIE_BREAK].to_numpy())
        return pipeline.calibration.probability(margin) if pipeline.calibration else margin


def member_column(position: int) -> str:
    return f"detector__{position}"


def append_columns(batch: pa.RecordBatch, columns: dict[str, Any]) -> pa.RecordBatch:
    return pa.record_batch([*batch.columns, *columns.values()], [*batch.schema.names, *columns])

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
from fraud_spark.inference.transforms.codes import CodeFeaturesModel
from fraud_spark.inference.transforms.kinds import AnyTransform


class PipelineModel(BaseModel, frozen=True, extra="forbid"):
    """From typed columns to a probability. Without a calibration it gives the raw margin."""

    numbers: list[str]
    categories: list[str]
    codes: CodeFeaturesModel | None = None
    """Their features join the numbers ahead of the steps."""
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

    @property
    def code_features(self) -> CodeFeaturesModel | None:
        """Its own or its members', which are the same for all the models of one fit."""
        return self.codes or next(filter(None, (m.code_features for m in self.members)), None)

    def after_codes(self) -> "PipelineModel":
        """The same model, for rows that `with_codes` has given their code features."""
        if not (codes := self.code_features):
            return self
        members = [member.after_codes() for member in self.members]
        fill_values = {n: value for n, value in self.fill_values.items() if n not in codes.hidden}
        update = {"numbers": codes.outputs(self.numbers), "fill_values": fill_values}
        return self.model_copy(update=update | {"codes": None, "members": members})

    def with_codes(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        if not (codes := self.codes):  # A member has the fill values that go with them.
            return next((m.with_codes(rows) for m in self.members if m.code_features), rows)
        values = codes.values(self.inputs(rows))
        return append_columns(rows, {n: pa.array(v, from_pandas=True) for n, v in values.items()})

    def inputs(self, rows: pa.RecordBatch) -> FeatureBatch:
        batch = FeatureBatch.of(rows, [*self.numbers, *self.conditions], self.categories)
        filled = {
            name: np.nan_to_num(batch.numbers[name], nan=value)
            for name, value in self.fill_values.items()
            if rows[name].null_count
        }
        return replace(batch, numbers=batch.numbers | filled)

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
        key += (id(pipeline.codes),)
        if key not in results:
            inputs = pipeline.inputs(rows)
            if codes := pipeline.codes:
                numbers = inputs.numbers | codes.values(inputs)
                names = [*codes.outputs(pipeline.numbers), *pipeline.conditions]
                inputs = replace(inputs, numbers={name: numbers[name] for name in names})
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

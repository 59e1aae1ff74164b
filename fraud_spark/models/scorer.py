"""Scores rows in Arrow batches, with the fitted steps and the model loaded once per task."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, InstanceOf
from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType, StringType, StructType

from fraud_spark.features.columns import Batch, beside_inputs, model_inputs
from fraud_spark.features.steps import AnyKernel
from fraud_spark.models.base import Margin
from fraud_spark.models.calibration import Calibration, Percentiles
from fraud_spark.models.kinds import AnyPredictor
from fraud_spark.models.quantile_map import TIE_BREAK, QuantileMap
from fraud_spark.models.rules import Condition, with_conditions
from fraud_spark.models.votes import Ballot
from fraud_spark.names import REASONS, SCORE

Batches = Iterable[pa.RecordBatch]


class Explains(Protocol):
    def load(self) -> Callable[[pa.RecordBatch, np.ndarray], pa.Array]: ...


class Scorer(BaseModel):
    """From typed columns to a probability. Without a calibration it gives the raw margin."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    numbers: list[str]
    categories: list[str]
    steps: list[AnyKernel]
    predictor: AnyPredictor
    calibration: Calibration | Percentiles | None = None
    conditions: dict[str, Condition] = {}
    """The SQL rules of this model and its members, which Spark computes, by their column."""
    members: list["Scorer"] = []
    """Their scores are all that a vote sees, and further numbers for any other model."""
    quantile_map: InstanceOf[QuantileMap] | None = Field(None, exclude=True)
    """For a fold's fit, which stands in for the saved model and is never stored."""

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *self.categories, *self.conditions]

    @property
    def gives_percentiles(self) -> bool:
        return isinstance(self.calibration, Percentiles)

    def inputs(self, rows: DataFrame, keep: Sequence[str]) -> DataFrame:
        """`columns` as a task takes them, after `keep`."""
        own = [*model_inputs(self.numbers, self.categories), *self.conditions]
        return with_conditions(rows, self.conditions).selectExpr(*beside_inputs(keep), *own)

    def prepared(self, rows: pa.RecordBatch) -> Batch:
        return Panel().prepared(self, rows, {})

    def load(self) -> Callable[[pa.RecordBatch], np.ndarray]:
        panel = Panel()
        return lambda rows: panel.scores([self], rows)[0]

    def score(
        self, rows: DataFrame, keep: Sequence[str], explainer: Explains | None = None
    ) -> DataFrame:
        """The `keep` columns of every row, its score and, given an explainer, its reasons."""
        inputs = self.inputs(rows, keep)

        def task(batches: Batches) -> Iterator[pa.RecordBatch]:
            score, reasons = self.load(), explainer and explainer.load()
            for batch in batches:
                scores = score(batch)
                explained = {REASONS: reasons(batch, scores)} if reasons else {}
                yield beside(batch.select(keep), {SCORE: scores, **explained})

        schema = StructType([inputs.schema[name] for name in keep]).add(SCORE, "double")
        if explainer:
            schema = schema.add(REASONS, ArrayType(StringType()))
        return inputs.mapInArrow(task, schema)


class Panel:
    """Runs several scorers on a batch. A step or a member that they share is computed once."""

    def __init__(self) -> None:
        self._loaded: dict[int, Margin] = {}

    def scores(self, scorers: Sequence[Scorer], rows: pa.RecordBatch) -> list[np.ndarray]:
        done: dict[Hashable, Any] = {}
        return [self._score(scorer, rows, done) for scorer in scorers]

    def prepared(self, scorer: Scorer, rows: pa.RecordBatch, done: dict[Hashable, Any]) -> Batch:
        scores = [self._score(member, rows, done) for member in scorer.members]
        if isinstance(scorer.predictor, Ballot):
            return Batch(rows.num_rows, {str(n): own for n, own in enumerate(scores)}, {})
        key: tuple = (*scorer.conditions, *(id(member.predictor) for member in scorer.members))
        if key not in done:
            batch = Batch.of(rows, [*scorer.numbers, *scorer.conditions], scorer.categories)
            added = {member_column(n): own.astype(np.float32) for n, own in enumerate(scores)}
            done[key] = replace(batch, numbers=batch.numbers | added)
        for step in scorer.steps:
            before, key = key, (*key, id(step))
            if key not in done:
                done[key] = step.apply(done[before])
        return done[key]

    def _score(self, scorer: Scorer, rows: pa.RecordBatch, done: dict[Hashable, Any]) -> np.ndarray:
        predictor, key = scorer.predictor, id(scorer.predictor)
        if key not in self._loaded:
            self._loaded[key] = predictor.load()
        if key not in done:
            matrix = self.prepared(scorer, rows, done).matrix(predictor.precision)
            done[key] = self._loaded[key](matrix)
        margin = done[key]
        if scorer.quantile_map:
            margin = scorer.quantile_map.apply(margin, rows[TIE_BREAK].to_numpy())
        return scorer.calibration.probability(margin) if scorer.calibration else margin


def member_column(position: int) -> str:
    return f"detector__{position}"


def beside(batch: pa.RecordBatch, columns: dict[str, Any]) -> pa.RecordBatch:
    return pa.record_batch([*batch.columns, *columns.values()], [*batch.schema.names, *columns])

"""Scores rows in Arrow batches, with the fitted steps and the model loaded once per task."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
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
from fraud_spark.names import SCORE

Batches = Iterable[pa.RecordBatch]


class Describes(Protocol):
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
    fill_values: dict[str, float] = {}
    """For numbers that were never missing in training. A tree would take a gap for an extreme."""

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

    def filling(self, values: Mapping[str, float]) -> "Scorer":
        members = [member.filling(values) for member in self.members]
        return self.model_copy(update={"fill_values": dict(values), "members": members})

    def score(
        self, rows: DataFrame, keep: Sequence[str], texts: Mapping[str, Describes] | None = None
    ) -> DataFrame:
        """The `keep` columns of every row, its score, and a list of text for each of `texts`."""
        inputs, texts = self.inputs(rows, keep), texts or {}

        def task(batches: Batches) -> Iterator[pa.RecordBatch]:
            score, describe = self.load(), {name: own.load() for name, own in texts.items()}
            for batch in batches:
                scores = score(batch)
                described = {name: own(batch, scores) for name, own in describe.items()}
                yield beside(batch.select(keep), {SCORE: scores, **described})

        schema = StructType([inputs.schema[name] for name in keep]).add(SCORE, "double")
        for name in texts:
            schema.add(name, ArrayType(StringType()))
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
            filled = {
                name: np.nan_to_num(batch.numbers[name], nan=value)
                for name, value in scorer.fill_values.items()
                if rows[name].null_count
            }
            done[key] = replace(batch, numbers=batch.numbers | filled | added)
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

"""Scores rows in Arrow batches, with the fitted steps and the model loaded once per task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict
from pyspark.sql import Column, DataFrame
from pyspark.sql.types import ArrayType, StringType, StructType

from fraud_spark.features.columns import Batch, model_inputs, quoted
from fraud_spark.features.steps import AnyKernel
from fraud_spark.models.calibration import Calibration
from fraud_spark.models.kinds import AnyPredictor
from fraud_spark.names import FOLD, PART, REASONS, SCORE

VIEW = "_view"


class Explains(Protocol):
    def load(self) -> Callable[[pa.RecordBatch, np.ndarray], pa.Array]: ...


class Scorer(BaseModel):
    """From typed columns to a probability. Without a calibration it gives the raw margin."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    numbers: list[str]
    categories: list[str]
    steps: list[AnyKernel]
    predictor: AnyPredictor
    calibration: Calibration | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *self.categories]

    def prepared(self, rows: pa.RecordBatch) -> Batch:
        batch = Batch.of(rows, self.numbers, self.categories)
        for step in self.steps:
            batch = step.apply(batch)
        return batch

    def load(self) -> Callable[[pa.RecordBatch], np.ndarray]:
        margin = self.predictor.load()

        def score(rows: pa.RecordBatch) -> np.ndarray:
            raw = margin(self.prepared(rows).matrix())
            return self.calibration.probability(raw) if self.calibration else raw

        return score

    def score(
        self, rows: DataFrame, keep: Sequence[str], explainer: Explains | None = None
    ) -> DataFrame:
        """The `keep` columns of every row, its score and, given an explainer, its reasons."""

        def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            score, reasons = self.load(), explainer and explainer.load()
            for batch in batches:
                scores = score(batch)
                explained = {REASONS: reasons(batch, scores)} if reasons else {}
                yield _with(batch.select(keep), {SCORE: scores, **explained})

        schema = _schema(rows, keep).add(SCORE, "double")
        if explainer:
            schema = schema.add(REASONS, ArrayType(StringType()))
        inputs = rows.selectExpr(*quoted(keep), *model_inputs(self.numbers, self.categories))
        return inputs.mapInArrow(task, schema)


def score_views(
    rows: DataFrame, views: Sequence[tuple[Scorer, Column]], keep: Sequence[str]
) -> DataFrame:
    """In one pass over model inputs, score the rows that each view's condition picks.

    `_view` in the result is the position of the view.
    """
    scorers = [scorer for scorer, _ in views]

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        loaded = [scorer.load() for scorer in scorers]
        for batch in batches:
            for number, score in enumerate(loaded):
                picked = batch.filter(batch[f"{VIEW}{number}"])
                if picked.num_rows:
                    view = np.full(picked.num_rows, number, np.int32)
                    yield _with(picked.select(keep), {VIEW: view, SCORE: score(picked)})

    picks = [condition.alias(f"{VIEW}{number}") for number, (_, condition) in enumerate(views)]
    inputs = rows.selectExpr(*quoted([*keep, FOLD, PART, *scorers[0].columns])).select("*", *picks)
    return inputs.mapInArrow(task, _schema(rows, keep).add(VIEW, "integer").add(SCORE, "double"))


def _schema(rows: DataFrame, keep: Sequence[str]) -> StructType:
    return StructType([rows.schema[name] for name in keep])


def _with(batch: pa.RecordBatch, columns: dict[str, np.ndarray]) -> pa.RecordBatch:
    return pa.record_batch([*batch.columns, *columns.values()], [*batch.schema.names, *columns])

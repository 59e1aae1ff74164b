"""Preprocessed rows as blocks of a matrix, for fits that make distributed passes in numpy."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from fraud_spark.features.arrow import for_arrow
from fraud_spark.features.columns import all_quoted, numbers_of, width_of
from fraud_spark.inference.transforms.batch import FeatureBatch
from fraud_spark.names import FIT_WEIGHT, FITTING, LABEL, SAMPLED, VECTOR
from fraud_spark.runtime.frames import checkpoint

_Result = TypeVar("_Result")
_PICKLED = "pickled binary"
"""Between the tasks of one job and their driver. Nothing pickled is ever stored."""


@dataclass(frozen=True, eq=False)
class Block:
    """Single-precision features with NaN where missing, and each row's label and weight."""

    matrix: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    fitting: bool = True

    @classmethod
    def joined(cls, blocks: Sequence["Block"], width: int) -> "Block":
        none = np.empty(0, np.float32)
        matrix = np.empty((sum(len(block.label) for block in blocks), width), np.float32, "F")
        np.concatenate([none.reshape(0, width), *(block.matrix for block in blocks)], out=matrix)
        return cls(
            matrix,
            np.concatenate([none, *(block.label for block in blocks)]),
            np.concatenate([none, *(block.weight for block in blocks)]),
        )


@dataclass(frozen=True)
class Blocks:
    frame: DataFrame
    width: int
    read: Callable[[pa.RecordBatch], Iterable[Block]]

    @classmethod
    def of(cls, rows: DataFrame) -> "Blocks":
        numbers = numbers_of(rows)
        internal = [name for name in (LABEL, FIT_WEIGHT, FITTING, VECTOR) if name in rows.columns]
        frame = for_arrow(rows.selectExpr(*all_quoted([*numbers, *internal])), "float32")
        return cls(frame, width_of(rows), partial(_from_rows, numbers))

    def packed(self) -> "Blocks":
        """Spark then moves a block as one value, so a later pass costs little but its own work."""
        if self.read is _from_packed:
            return self
        frame = self.map(_pack, f"{_PICKLED}, {FITTING} boolean")
        return Blocks(checkpoint(frame), self.width, _from_packed)

    def map(self, convert: Callable[[Block], pa.RecordBatch], schema: str) -> DataFrame:
        read = self.read
        return self.frame.mapInArrow(
            lambda batches: (convert(block) for batch in batches for block in read(batch)), schema
        )

    def only(self, fitting: bool) -> "Blocks":
        return Blocks(self.frame.where(self.frame[FITTING] == fitting), self.width, self.read)

    def each_task(
        self, work: Callable[[Iterator[Block]], _Result], barrier: bool = False
    ) -> list[_Result]:
        """One result for each partition, in order. `barrier` starts all the tasks at once."""
        read = self.read

        def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            yield _pickled(work(block for batch in batches for block in read(batch)))

        results = self.frame.mapInArrow(task, _PICKLED, barrier).collect()
        return [pickle.loads(row[0]) for row in results]

    def summed(self, measure: Callable[[Block], np.ndarray]) -> np.ndarray:
        return np.asarray(sum(self.each_task(lambda blocks: sum(map(measure, blocks)))))

    def collected(self) -> Block:
        """The caller bounds the rows."""
        return Block.joined([*chain.from_iterable(self.each_task(list))], self.width)


def sample_of(rows: DataFrame, names: Sequence[str] | None = None) -> Block:
    """The bounded sample of the training rows: their whole matrix, or some of their numbers."""
    internal = [name for name in (LABEL, FITTING, SAMPLED, FIT_WEIGHT) if name in rows.columns]
    chosen = rows if names is None else rows.selectExpr(*all_quoted([*names, *internal]))
    return Blocks.of(chosen.where(SAMPLED)).collected()


def _from_rows(numbers: Sequence[str], rows: pa.RecordBatch) -> Iterator[Block]:
    matrix = FeatureBatch.of(rows, numbers, ()).matrix()
    label = rows[LABEL].fill_null(0).to_numpy().astype(np.float32)
    weighted = FIT_WEIGHT in rows.schema.names
    weight = (rows[FIT_WEIGHT].to_numpy() if weighted else np.ones(len(label))).astype(np.float32)
    fitting = rows[FITTING].to_numpy(zero_copy_only=False)
    for side in np.unique(fitting).tolist():
        picked = slice(None) if fitting.all() else fitting == side
        yield Block(matrix[picked], label[picked], weight[picked], side)


def _pack(block: Block) -> pa.RecordBatch:
    return _pickled(block).append_column(FITTING, pa.array([block.fitting]))


def _from_packed(rows: pa.RecordBatch) -> Iterator[Block]:
    return (pickle.loads(value.as_buffer()) for value in rows["pickled"])


def _pickled(value: Any) -> pa.RecordBatch:
    return pa.record_batch([pa.array([pickle.dumps(value, 5)])], ["pickled"])

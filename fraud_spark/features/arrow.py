"""Runs numpy code on preprocessed rows, and gives rows back."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType, DoubleType, StringType, StructField, StructType

from fraud_spark.features.columns import categories_of, internal_columns, numbers_of, width_of
from fraud_spark.inference.transforms.batch import FeatureBatch
from fraud_spark.names import VECTOR
from fraud_spark.runtime.frames import checkpoint

Task = Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]


def for_arrow(rows: DataFrame, precision: str = "float64") -> DataFrame:
    """Arrow cannot carry a Spark ML vector, so it travels as an array."""
    if VECTOR not in rows.columns:
        return rows
    return rows.withColumn(VECTOR, vector_to_array(rows[VECTOR], precision))


def as_lists(matrix: np.ndarray) -> pa.Array:
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix.astype(float).ravel())


def map_batches(rows: DataFrame, task: Task) -> DataFrame:
    """For a task that gives other rows with the same columns."""
    given = for_arrow(rows)
    return _with_vector(given.mapInArrow(task, given.schema), rows)


def apply_transform(rows: DataFrame, apply: Callable[[FeatureBatch], FeatureBatch]) -> DataFrame:
    """The rows with their features as a fitted transform leaves them, computed once."""
    numbers, categories, internal = numbers_of(rows), categories_of(rows), internal_columns(rows)
    example = apply(_zero_row(rows))
    fields = [
        *(rows.schema[name] for name in internal),
        *(StructField(name, DoubleType()) for name in example.numbers),
        *(StructField(name, StringType()) for name in example.categories),
        *([] if example.vector is None else [StructField(VECTOR, ArrayType(DoubleType()))]),
    ]
    names = [field.name for field in fields]

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            output = apply(FeatureBatch.of(batch, numbers, categories))
            arrays = [
                *batch.select(internal).columns,
                *(pa.array(v.astype(float), from_pandas=True) for v in output.numbers.values()),
                *output.categories.values(),
                *([] if output.vector is None else [as_lists(output.vector)]),
            ]
            yield pa.record_batch(arrays, names)

    result = for_arrow(rows).mapInArrow(task, StructType(fields))
    return checkpoint(_with_vector(result, rows))


def _zero_row(rows: DataFrame) -> FeatureBatch:
    """One row of zeros, to learn which columns a transform makes."""
    numbers = {name: np.zeros(1) for name in numbers_of(rows)}
    vector = np.zeros((1, width_of(rows) - len(numbers))) if VECTOR in rows.columns else None
    return FeatureBatch(1, numbers, {name: pa.array([""]) for name in categories_of(rows)}, vector)


def _with_vector(result: DataFrame, given: DataFrame) -> DataFrame:
    if VECTOR not in result.columns:
        return result
    restored = result.withColumn(VECTOR, array_to_vector(result[VECTOR]))
    return restored.withMetadata(VECTOR, given.schema[VECTOR].metadata)

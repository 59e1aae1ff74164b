"""Recognises the rows that a model was trained on, so that they never count as production."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.layout import Layout
from fraud_spark.data.profiles import profile_named
from fraud_spark.data.typed import stored_behind
from fraud_spark.features.columns import all_quoted, finite
from fraud_spark.names import ID, INPUT_HASH, TIME

_XXH64_PRIMES = np.array(
    [0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x27D4EB2F165667C5], np.uint64
)


def is_dated(layout: Layout) -> bool:
    """Whether each row has a day of its own, whenever it is scored."""
    return bool(layout.time) and not profile_named(layout.profile).scores_undated


def hashed_columns(layout: Layout) -> list[str]:
    return [*_hashed_first(layout), *map(finite, hashed_numbers(layout))]


def hashed_numbers(layout: Layout) -> list[str]:
    """Without what moves with the day of scoring, such as an applicant's credit age."""
    numbers, profile = set(layout.numbers), profile_named(layout.profile)
    if layout.time and not is_dated(layout):
        numbers -= {n for n in numbers if layout.time in stored_behind([n], layout, profile)}
    return sorted(numbers)


def _hashed_first(layout: Layout) -> list[str]:
    texts = all_quoted(sorted([*layout.entities, *layout.categories]))
    return [ID, *([TIME] if is_dated(layout) else []), *texts]


def with_input_hash(rows: DataFrame, layout: Layout) -> DataFrame:
    return rows.selectExpr("*", f"xxhash64({', '.join(hashed_columns(layout))}) AS {INPUT_HASH}")


def with_hash_begun(rows: DataFrame, layout: Layout) -> DataFrame:
    """The input hash of all but the numbers, for `hash_finished` to go on from."""
    return rows.withColumn(INPUT_HASH, F.xxhash64(*_hashed_first(layout)))


def hash_finished(rows: pa.RecordBatch, numbers: list[str]) -> pa.RecordBatch:
    """As Spark's `xxhash64` goes on: each value is hashed with the hash so far as its seed, a
    gap is skipped, and -0.0 is 0.0."""
    p1, p2, p3, p5 = _XXH64_PRIMES
    so_far = rows[INPUT_HASH].to_numpy().view(np.uint64)
    for name in numbers:
        values = rows[name].to_numpy(zero_copy_only=False) + np.float32(0)
        mixed = values.view(np.uint32).astype(np.uint64) * p1
        mixed ^= so_far + (p5 + np.uint64(4))
        mixed = (mixed << 23 | mixed >> 41) * p2 + p3
        mixed = (mixed ^ mixed >> 33) * p2
        mixed = (mixed ^ mixed >> 29) * p3
        so_far = np.where(np.isnan(values), so_far, mixed ^ mixed >> 32)
    columns = dict(zip(rows.schema.names, rows.columns, strict=True))
    return pa.RecordBatch.from_pydict(columns | {INPUT_HASH: so_far.view(np.int64)})


def training_keys(rows: DataFrame) -> DataFrame:
    return rows.select(F.xxhash64(ID, TIME).alias("key"), F.col(INPUT_HASH).alias("content"))


def unseen(rows: DataFrame, keys: DataFrame, layout: Layout, own_input: bool) -> DataFrame:
    """Another file may number its rows from 1 again, so with no time the values must match."""
    if own_input or layout.time:
        same = F.xxhash64(rows[ID], rows[TIME]) == keys["key"]
    else:
        same = rows[INPUT_HASH] == keys["content"]
    return rows.join(keys, same, "left_anti")

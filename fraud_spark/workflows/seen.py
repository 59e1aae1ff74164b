"""Recognises the rows that a model was trained on, so that they never count as production."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.layout import Layout
from fraud_spark.data.profiles import profile_named
from fraud_spark.data.typed import stored_behind
from fraud_spark.features.columns import all_quoted, finite
from fraud_spark.names import ID, INPUT_HASH, TIME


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


def training_keys(rows: DataFrame) -> DataFrame:
    return rows.select(F.xxhash64(ID, TIME).alias("key"), F.col(INPUT_HASH).alias("content"))


def unseen(rows: DataFrame, keys: DataFrame, layout: Layout, own_input: bool) -> DataFrame:
    """Another file may number its rows from 1 again, so with no time the values must match."""
    if own_input or layout.time:
        same = F.xxhash64(rows[ID], rows[TIME]) == keys["key"]
    else:
        same = rows[INPUT_HASH] == keys["content"]
    return rows.join(keys, same, "left_anti")

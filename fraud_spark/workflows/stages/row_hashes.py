"""Recognises the rows that a model was trained on, so that they never count as production."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.hashes import input_hash, null_hash, of_present_values
from fraud_spark.data.parsing.row_parser import source_columns
from fraud_spark.features.columns import all_quoted, finite
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.names import EVENTS_HASH, ID, INPUT_HASH, TIME


def is_dated(schema: InputSchema) -> bool:
    """Whether each row has a day of its own, whenever it is scored."""
    return bool(schema.time) and not schema.saved_profile.scores_undated


def hashed_values(schema: InputSchema) -> list[str]:
    """SQL. Without what moves with the day of scoring, such as an applicant's credit age."""
    numbers, profile = set(schema.numbers), schema.saved_profile
    if schema.time and not is_dated(schema):
        numbers -= {n for n in numbers if schema.time in source_columns([n], schema, profile)}
    texts = all_quoted(sorted([*schema.entities, *schema.categories]))
    # As text, so that the type in which a file stores them does not count.
    rule_values = [
        rf"regexp_replace(string({name}), r'\.0$', '')" for name in all_quoted(schema.rule_columns)
    ]
    return [
        *([TIME] if is_dated(schema) else []),
        *texts,
        *map(finite, sorted(numbers)),
        *rule_values,
        *all_quoted(schema.dates),
    ]


def hashes_alike(schema: InputSchema, other: InputSchema) -> bool:
    """Whether a row that has not changed gets the same hash under both."""
    reading = {"derived", "missing", "na_levels", "na_values", "no_entity"}
    read_alike = schema.model_dump(include=reading) == other.model_dump(include=reading)
    joining = reading | {"key", "time", "delay"}
    joined_alike = all(
        table.model_dump(include=joining) == other.tables[name].model_dump(include=joining)
        for name, table in schema.tables.items()
        if name in other.tables and not table.events
    )
    return read_alike and joined_alike and hashed_values(schema) == hashed_values(other)


def with_input_hash(rows: DataFrame, schema: InputSchema) -> DataFrame:
    events = f" ^ {EVENTS_HASH}" * (EVENTS_HASH in rows.columns)
    return rows.selectExpr("*", f"{input_hash(ID, hashed_values(schema))}{events} AS {INPUT_HASH}")


def null_hash_of(schema: InputSchema) -> Column:
    return F.expr(null_hash(hashed_values(schema)))


def training_keys(rows: DataFrame) -> DataFrame:
    return rows.select(F.xxhash64(ID, TIME).alias("key"), F.col(INPUT_HASH).alias("content"))


def drop_training_rows(
    rows: DataFrame, keys: DataFrame, schema: InputSchema, same_input: bool
) -> DataFrame:
    """Another file may number its rows from 1 again, so with no time the values must match."""
    same = F.xxhash64(rows[ID], rows[TIME]) == keys["key"]
    if not (same_input or schema.time):
        same &= of_present_values(rows[INPUT_HASH]) == of_present_values(keys["content"])
    return rows.join(keys, same, "left_anti")

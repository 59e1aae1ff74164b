"""Decides where words such as NA mean a missing value, and where they are a level."""

import re
from collections import Counter
from collections.abc import Collection

from pyspark.sql import types as T

from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.sample import Sample
from fraud_spark.data.sources.scan import Scan
from fraud_spark.inference.bundle.input_schema import InputSchema

NO_ENTITY = sorted(
    sql.NO_MEASURE
    | {"unk", "undefined", "unspecified", "unavailable", "blank", "empty"}
    | {f"not{sep}{word}" for sep in " _" for word in ("available", "applicable", "known", "set")}
)


def with_na_values(schema: InputSchema, scan: Scan, sample: Sample) -> InputSchema:
    """CSV has no null, so its writer needs such words. Other formats mean what they say."""
    levels: dict[str, list[str]] = {}
    for name, kind in schema.kinds.items():
        if kind in ("category", "text") and name not in (schema.id, schema.label):
            stored = not scan.delimiter and name not in schema.entity_columns
            words = set(sample.na_words.get(name, ()) if stored else ())
            if words := words | ({"NA"} if _are_two_letter_codes(sample.values[name]) else set()):
                levels[name] = sorted(words)
    taken = {
        word
        for name, words in sample.na_words.items()
        for word in words
        if scan.delimiter and word not in levels.get(name, ())
    }
    update = {"na_levels": levels, "na_values": sorted(taken), "no_entity": NO_ENTITY}
    return schema.model_copy(update=update)


def present(
    name: str,
    value: str,
    stored: T.DataType,
    schema: InputSchema,
    scan: Scan,
    missing: Collection[str],
) -> str:
    """SQL for a value of the column `name` as text, or null where it is missing."""
    if name in (schema.id, schema.label):
        return sql.present(value, stored, missing)
    is_stored = name in scan.original_names
    words = sql.NO_VALUE if is_stored and scan.delimiter else {"", *schema.na_values}
    sources = [name] if is_stored else schema.na_levels
    levels = {word for source in sources for word in schema.na_levels.get(source, ())}
    text = sql.present(value, stored, missing, words - levels)
    if name not in schema.entity_columns or not isinstance(stored, T.StringType):
        return text
    text = sql.entity(text, set(schema.no_entity) - ({"na"} if "NA" in levels else set()))
    return sql.unless_plain(value, text, {*words, *missing, *schema.no_entity})


def _are_two_letter_codes(values: Counter[str]) -> bool:
    coded = sum(count for value, count in values.items() if re.fullmatch("[A-Z]{2}", value))
    return coded > 0 and 2 * coded >= values.total()

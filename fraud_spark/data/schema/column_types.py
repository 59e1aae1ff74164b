"""Infers what kind of values a column holds, from its stored type and its sample."""

import re
from collections import Counter

from pyspark.sql import types as T

from fraud_spark.config.input import ColumnType
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.sample import Sample
from fraud_spark.data.sources.scan import NOT_PLAIN

TIMES = (T.TimestampType, T.TimestampNTZType, T.DateType)
_CODE_NAME = re.compile(r"(^|_)(zip|zip_?code\w*|post(al)?_?code|mcc)$")
_CODE_VALUE = re.compile(r"0\d+|\d{16,}")
_FEW_LEVELS = 20
_ENOUGH_TO_JUDGE = 20


def stored_type(stored: T.DataType) -> ColumnType:
    """The kind that a type implies by itself."""
    if isinstance(stored, T.BooleanType):
        return "boolean"
    if isinstance(stored, T.NumericType):
        return "number"
    if isinstance(stored, TIMES):
        return "time"
    return "category" if isinstance(stored, T.StringType) else "text"


def infer_type(name: str, stored: T.DataType, sample: Sample) -> ColumnType:
    kind = stored_type(stored)
    if kind in ("number", "category") and _CODE_NAME.search(name):
        return "category"
    if kind != "category":
        return kind
    if not sample.values[name]:
        return "text"
    if sample.is_boolean(name):
        return "boolean"
    if _holds_numbers(name, sample):
        return "number"
    if holds_dates(name, sample):
        return "time"
    return "text" if _is_prose(sample.values[name]) or is_unique(name, sample) else "category"


def exclusion_reason(name: str, kind: ColumnType, stored: T.DataType, sample: Sample) -> str | None:
    if not sample.values[name]:
        return "empty"
    if kind == "time":
        return "a date"
    if kind != "text":
        return None
    if isinstance(stored, (*sql.NESTED, T.BinaryType)):
        return NOT_PLAIN
    unique = is_unique(name, sample) and not _is_prose(sample.values[name])
    return "different in every row" if unique else "free text"


def is_unique(name: str, sample: Sample) -> bool:
    """In a sample of a larger table, a few repeats already mean that values recur."""
    values = sample.values[name]
    share = 0.95 if sample.complete else 0.9995
    return len(values) >= max(_ENOUGH_TO_JUDGE, share * values.total())


def holds_dates(name: str, sample: Sample) -> bool:
    values = sample.measures(name)
    dated = sum(count for value, count in values.items() if len(value) > 4 and not value.isalpha())
    return dated > 0.8 * values.total() and sample.dates(name).readable > 0.8 * values.total()


def _holds_numbers(name: str, sample: Sample) -> bool:
    values, formats = sample.measures(name), sample.numbers(name)
    non_numbers = values.total() - formats.readable
    if not formats.readable or (formats.whole and any(map(_CODE_VALUE.fullmatch, values))):
        return False
    if not non_numbers:
        return True
    if not formats.whole:
        return non_numbers <= 0.2 * values.total()
    # Whole numbers among words are often codes, as in age bands 1 to 6 and U.
    return len(values) > _FEW_LEVELS and non_numbers <= max(2, 0.01 * values.total())


def _is_prose(values: Counter[str]) -> bool:
    """Several words a value, and values that seldom repeat."""
    words = sum(len(value.split()) for value in values) / len(values)
    return len(values) >= _ENOUGH_TO_JUDGE and words >= 4 and len(values) > 0.3 * values.total()

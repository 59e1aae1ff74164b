"""Columns that pass through to the scores with the type and the value that they are stored with."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark.data.parsing import STORED, is_parsed
from fraud_spark.data.scan import reading
from fraud_spark.data.texts import quoted
from fraud_spark.data.typed import Typed

_PLAIN = (T.NumericType, T.StringType, T.BooleanType, T.DateType, T.TimestampType)
_CODE = r"r'^0\d|^\+\d+$|^-?\d{16}'"


def kept_sql(typed: Typed, rows: DataFrame, columns: Sequence[str]) -> dict[str, str]:
    """`rows` have the columns both as read and as stored."""
    parser, scan = typed.parser, typed.parser.scan
    found, untyped = {}, {}
    for name in columns:
        stored, raw = scan.types.get(name), quoted(STORED + name)
        if not isinstance(stored, _PLAIN):
            found[name] = quoted(name)
        elif not (scan.delimiter and isinstance(stored, T.StringType)):
            found[name] = f"IF({parser.present(name, raw)} IS NULL, NULL, {raw})"
        elif name in typed.profile.recipes or not is_parsed(parser.kinds[name], stored):
            found[name] = parser.present(name, raw)
        elif name in (typed.layout.amount, typed.layout.time):
            found[name] = quoted(name)
        else:
            untyped[name] = parser.present(name, raw)
    return found | (_lossless(typed, rows, untyped) if untyped else {})


def _lossless(typed: Typed, rows: DataFrame, texts: dict[str, str]) -> dict[str, str]:
    """CSV stores no types, so each column gets one that holds every one of its values."""
    tests = []
    for name, text in texts.items():
        whole = f"{quoted(name)} IS NULL OR string(try_cast({text} AS BIGINT)) <=> {text}"
        tests += [
            F.bool_and(typed.parser.unreadable([name]).isNull()),
            F.bool_and(F.expr(whole)),
            F.bool_or(F.expr(f"{text} RLIKE {_CODE}")),
        ]
    with reading(typed.parser.scan.name):
        answers = rows.agg(*tests).collect()[0]
    found = {}
    for position, (name, text) in enumerate(texts.items()):
        readable, are_whole, are_codes = answers[3 * position : 3 * position + 3]
        is_number = typed.parser.kinds[name] == "number"
        if readable and is_number and are_whole:
            found[name] = f"IF({quoted(name)} IS NULL, NULL, try_cast({text} AS BIGINT))"
        else:
            found[name] = text if readable is False or (is_number and are_codes) else quoted(name)
    return found

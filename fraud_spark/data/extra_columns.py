"""Columns that a job wants beside the model's own: to keep, to weigh by or to break down by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark import names
from fraud_spark.config import column_names
from fraud_spark.config.job import Config
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.column_parser import STORED, is_parsed
from fraud_spark.data.parsing.row_parser import RowParser
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.sources.scan import reading
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema

_TEST_MARKS = ("1", "1.0", "true", "yes", "test")


@dataclass(frozen=True)
class ExtraColumn:
    """Arrives under `prefix` and its cleaned name, unless its form has a column of its own."""

    setting: str
    name: str
    prefix: str
    form: Literal["own", "text", "weight", "test", "group"]

    def column(self, typed: RowParser) -> str:
        scan = typed.parser.scan
        known = {
            *scan.original_names,
            *typed.profile.recipes_for(scan.original_names),
            *typed.schema.derived,
        }
        if found := column_names.find(self.name, known):
            return found
        raise scan.lacks(self.setting, self.name)

    def sql(self, typed: RowParser, values: DataFrame) -> str:
        name = self.column(typed)
        column = sql.quoted(name)
        if self.form == "weight":
            return f"try_cast({column} AS DOUBLE) AS {names.WEIGHT}"
        text = sql.as_text(column, values.schema[name].dataType)
        if name in typed.schema.derived:
            text = typed.output(values, name, as_text=True)
        if self.form == "test":
            return f"coalesce(lower({text}) IN {_TEST_MARKS}, false) AS {names.GIVEN_TEST}"
        if self.form == "group":
            return f"{text} AS {names.GROUP}"
        if self.prefix == names.SEGMENT and (held := typed.schema.sensitive.get(name)):
            raise BadInput(
                f'{self.setting} is "{self.name}", which holds {held}. A segment is named after '
                "its value, so use another column, or derive a coarser one."
            )
        if codes := typed.profile.codes.get(name):
            cases = (f"WHEN '{n}' THEN {sql.literal(code)}" for n, code in enumerate(codes, 1))
            text = f"CASE {text} {' '.join(cases)} ELSE {text} END"
        return f"{text} AS {sql.quoted(self.prefix + name)}"


ExtraColumns = Sequence[ExtraColumn]


def extra_columns(extras: ExtraColumns, typed: RowParser, rows: DataFrame) -> list[str]:
    """SQL for each of them."""
    prefixes = {extra.column(typed): extra.prefix for extra in extras if extra.form == "own"}
    kept = kept_sql(typed, rows, list(prefixes))
    own = [f"{kept[name]} AS {sql.quoted(prefix + name)}" for name, prefix in prefixes.items()]
    return own + [extra.sql(typed, rows) for extra in extras if extra.form != "own"]


def kept_columns(config: Config) -> list[ExtraColumn]:
    return [ExtraColumn("An entry of keep", name, names.KEPT, "own") for name in config.keep]


def evaluation_columns(config: Config) -> list[ExtraColumn]:
    segments = [
        ExtraColumn("An entry of segments", n, names.SEGMENT, "text") for n in config.segments
    ]
    weight = config.columns.weight
    return segments + ([ExtraColumn("columns.weight", weight, "", "weight")] if weight else [])


def split_columns(config: Config) -> list[ExtraColumn]:
    split, test = config.split, config.columns.test
    extras = [ExtraColumn("columns.test", test, "", "test")] if test else []
    if split.cross_validation != "grouped":
        return extras
    if not (group := split.group_by or next(iter(config.columns.entities), None)):
        raise BadInput("Grouped folds need split.group_by, or an entry in columns.entities.")
    return [*extras, ExtraColumn("split.group_by", group, "", "group")]


def evaluation_sql(rows: DataFrame, schema: InputSchema) -> list[str]:
    """SQL for the columns of `rows` that evaluation goes by."""
    own = [n for n in rows.columns if n == names.WEIGHT or n.startswith(names.SEGMENT)]
    card = [f"{sql.quoted(entity)} AS {names.CARD}" for entity in schema.entities[:1]]
    return [*map(sql.quoted, own), *card]


_PLAIN = (T.NumericType, T.StringType, T.BooleanType, T.DateType, T.TimestampType)
_CODE = r"r'^0\d|^\+\d+$|^-?\d{16}'"


def kept_sql(typed: RowParser, rows: DataFrame, columns: Sequence[str]) -> dict[str, str]:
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
        elif name in (typed.schema.amount, typed.schema.time):
            found[name] = quoted(name)
        else:
            untyped[name] = parser.present(name, raw)
    return found | (_lossless(typed, rows, untyped) if untyped else {})


def _lossless(typed: RowParser, rows: DataFrame, texts: dict[str, str]) -> dict[str, str]:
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

"""Columns that a job wants beside the model's own: to keep, to weigh by or to break down by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark import names
from fraud_spark.config.job import Config
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.column_parser import STORED, is_parsed
from fraud_spark.data.parsing.row_parser import RowParser
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.sources.scan import reading
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema

_TEST_MARKS = ("1", "1.0", "true", "yes", "test")
_PLAIN = (T.NumericType, T.StringType, T.BooleanType, T.DateType, T.TimestampType)
_CODE = r"r'^0\d|^\+\d+$|^-?\d{16}'"


@dataclass(frozen=True)
class ExtraColumn:
    """Arrives under `prefix` and its cleaned name, unless its form has a column of its own."""

    setting: str
    name: str
    prefix: str
    form: Literal["stored", "text", "weight", "test", "group"]

    def column(self, parser: RowParser) -> str:
        if self.form == "group" and not self.name:
            return parser.schema.entities[0]
        return parser.scan.require(self.setting, self.name, parser.names)

    def sql(self, parser: RowParser, frame: DataFrame) -> str:
        name = self.column(parser)
        column = quoted(name)
        if self.form == "weight":
            return f"try_cast({column} AS DOUBLE) AS {names.WEIGHT}"
        text = sql.as_text(column, frame.schema[name].dataType)
        if name in parser.schema.derived:
            text = parser.output_sql(frame, name, as_text=True)
        if self.form == "test":
            return f"coalesce(lower({text}) IN {_TEST_MARKS}, false) AS {names.GIVEN_TEST}"
        if self.form == "group":
            return f"{text} AS {names.GROUP}"
        if self.prefix == names.SEGMENT and (contents := parser.schema.sensitive.get(name)):
            raise BadInput(
                f'{self.setting} is "{self.name}", which holds {contents}. A segment is named '
                "after its value, so use another column, or derive a coarser one."
            )
        if codes := parser.profile.codes.get(name):
            cases = (f"WHEN '{n}' THEN {sql.literal(code)}" for n, code in enumerate(codes, 1))
            text = f"CASE {text} {' '.join(cases)} ELSE {text} END"
        return f"{text} AS {quoted(self.prefix + name)}"


ExtraColumns = Sequence[ExtraColumn]


def extra_sql(extras: ExtraColumns, parser: RowParser, rows: DataFrame) -> list[str]:
    prefixes = {extra.column(parser): extra.prefix for extra in extras if extra.form == "stored"}
    kept = _kept_sql(parser, rows, list(prefixes))
    stored = [f"{kept[name]} AS {quoted(prefix + name)}" for name, prefix in prefixes.items()]
    return stored + [extra.sql(parser, rows) for extra in extras if extra.form != "stored"]


def kept_columns(config: Config) -> list[ExtraColumn]:
    return [ExtraColumn("An entry of keep", name, names.KEPT, "stored") for name in config.keep]


def evaluation_columns(config: Config) -> list[ExtraColumn]:
    setting, weight = "An entry of segments", config.columns.weight
    segments = [ExtraColumn(setting, name, names.SEGMENT, "text") for name in config.segments]
    return segments + ([ExtraColumn("columns.weight", weight, "", "weight")] if weight else [])


def split_columns(config: Config) -> list[ExtraColumn]:
    split, test = config.split, config.columns.test
    extras = [ExtraColumn("columns.test", test, "", "test")] if test else []
    if split.cross_validation != "grouped":
        return extras
    if not (split.group_by or config.columns.entities):
        raise BadInput("Grouped folds need split.group_by, or an entry in columns.entities.")
    return [*extras, ExtraColumn("split.group_by", split.group_by or "", "", "group")]


def evaluation_sql(rows: DataFrame, schema: InputSchema) -> list[str]:
    """SQL for the columns of `rows` that evaluation goes by."""
    extras = [n for n in rows.columns if n == names.WEIGHT or n.startswith(names.SEGMENT)]
    card = [f"{quoted(entity)} AS {names.CARD}" for entity in schema.entities[:1]]
    return [*map(quoted, extras), *card]


def _kept_sql(parser: RowParser, rows: DataFrame, columns: Sequence[str]) -> dict[str, str]:
    """`rows` have the columns both as read and as stored."""
    scan, present = parser.scan, parser.columns.present
    kept, untyped = {}, {}
    for name in columns:
        stored, raw = scan.types.get(name), quoted(STORED + name)
        if name in parser.schema.nested:
            kept[name] = f"to_json({quoted(name)})"
        elif not isinstance(stored, _PLAIN):
            kept[name] = quoted(name)
        elif not (scan.delimiter and isinstance(stored, T.StringType)):
            kept[name] = f"IF({present(name, raw)} IS NULL, NULL, {raw})"
        elif name in parser.profile.expressions or not is_parsed(parser.schema.kinds[name], stored):
            kept[name] = present(name, raw)
        elif name in (parser.schema.amount, parser.schema.time):
            kept[name] = quoted(name)
        else:
            untyped[name] = present(name, raw)
    return kept | (_lossless(parser, rows, untyped) if untyped else {})


def _lossless(parser: RowParser, rows: DataFrame, texts: dict[str, str]) -> dict[str, str]:
    """CSV stores no types, so each column gets one that holds every one of its values."""
    checks = []
    for name, text in texts.items():
        whole = f"{quoted(name)} IS NULL OR string(try_cast({text} AS BIGINT)) <=> {text}"
        checks += [
            F.bool_and(parser.columns.unreadable([name]).isNull()),
            F.bool_and(F.expr(whole)),
            F.bool_or(F.expr(f"{text} RLIKE {_CODE}")),
        ]
    with reading(parser.scan.name):
        answers = rows.agg(*checks).collect()[0]
    kept = {}
    for position, (name, text) in enumerate(texts.items()):
        readable, are_whole, are_codes = answers[3 * position : 3 * position + 3]
        is_number = parser.schema.kinds[name] == "number"
        if readable and is_number and are_whole:
            kept[name] = f"IF({quoted(name)} IS NULL, NULL, try_cast({text} AS BIGINT))"
        else:
            kept[name] = text if readable is False or (is_number and are_codes) else quoted(name)
    return kept

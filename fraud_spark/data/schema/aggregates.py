"""Adds to a schema the input's columns that declared aggregates read."""

from collections.abc import Mapping
from typing import TypeVar

from fraud_spark.config import column_names
from fraud_spark.config.history import AggregateConfig
from fraud_spark.config.input import ColumnsConfig
from fraud_spark.data.parsing import expressions
from fraud_spark.data.parsing.row_parser import RowParser
from fraud_spark.data.schema.exclusions import is_protected
from fraud_spark.errors import BadInput, naming

_Parser = TypeVar("_Parser", bound=RowParser)


def condition_name(aggregate: str) -> str:
    """The derived column that is 1 where a row of the input meets the aggregate's `where`."""
    return f"{column_names.normalize(aggregate)}__where"


def with_aggregate_columns(
    parser: _Parser, aggregates: Mapping[str, AggregateConfig], columns: ColumnsConfig
) -> _Parser:
    """They are read and hashed like those of rules, and like those they make no feature."""
    for name, aggregate in aggregates.items():
        schema, setting = parser.schema, f"history.aggregates.{name}"
        of_input = aggregate.table is None
        named = {"by": aggregate.by}
        if of_input:
            named |= {"matches": aggregate.matches, "of": [*filter(None, [aggregate.of])]}
        reads = [
            parser.scan.require(f"{setting}.{key}", column, parser.names)
            for key, listed in named.items()
            for column in listed
        ]
        outputs, derived = list(reads), dict(schema.derived)
        if of_input and aggregate.where:
            known = {column: schema.original_name(column) for column in parser.names}
            expressions.check_deterministic(aggregate.where, known, f"{setting}.where")
            expressions.check_no_internal_columns(aggregate.where, known, f"{setting}.where")
            sql, tested = expressions.resolve_names(aggregate.where, known)
            derived[condition_name(name)] = f"IF({sql}\n, 1, 0)"  # The line break ends any comment.
            reads += tested
            outputs += [*tested, condition_name(name)]
        _check_readable(parser, reads, columns, setting)
        added = [column for column in dict.fromkeys(outputs) if column not in schema.inputs]
        keys = reads[: len(aggregate.by) + len(named.get("matches", ()))]
        parser = parser.with_schema(
            derived=derived,
            rule_columns=[*schema.rule_columns, *added],
            aggregate_keys=list(dict.fromkeys([*schema.aggregate_keys, *keys])),
        )
        if derived != schema.derived:
            with naming(f"columns.derived.{condition_name(name)}", f"{setting}.where"):
                parser.parse([condition_name(name)], None)
    return parser


def _check_readable(
    parser: RowParser, reads: list[str], columns: ColumnsConfig, setting: str
) -> None:
    schema = parser.schema
    allowed = {schema.find(name) for name in columns.allow}
    for name in reads:
        if name in schema.outcome_columns:
            raise BadInput(
                f'{setting} reads "{schema.original_name(name)}", which tells the outcome. For '
                "features of an entity's past labels, set label_delay."
            )
        if is_protected(name, schema, allowed):
            raise BadInput(
                f'{setting} reads "{schema.original_name(name)}", which would let the model use a '
                "protected attribute. Remove it, or list the column in columns.allow."
            )

"""The date columns from which the time to the event may become a feature."""

from fraud_spark.config.job import Config
from fraud_spark.data.schema.exclusions import is_protected
from fraud_spark.data.tables.parser import JoiningParser
from fraud_spark.inference.bundle.input_schema import side_column

MAX_DATES = 8


def with_dates(parser: JoiningParser, config: Config) -> JoiningParser:
    """Nobody asked for these by name, so one that is hard to read is passed over."""
    schema = parser.schema
    if not schema.time:
        return parser
    allowed = {schema.find(name) for name in config.columns.allow}
    partition = parser.scan.find(config.input.date_partition)
    dates = [
        name
        for name, reason in schema.left_out.items()
        if reason == "a date" and name != partition
        if not is_protected(name, schema, allowed) and _is_plain(parser, name)
    ]
    return parser.with_schema(dates=dates[:MAX_DATES])


def _is_plain(parser: JoiningParser, name: str) -> bool:
    if table := parser.schema.table_of(name):
        return parser.tables[table].parser.reads_dates(name.removeprefix(side_column(table, "")))
    return name not in parser.scan.original_names or parser.columns.reads_dates(name)

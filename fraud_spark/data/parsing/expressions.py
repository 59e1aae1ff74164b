"""The SQL that a config may hold: `input.where`, `columns.derived` and rules."""

import re
from collections.abc import Collection

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.errors import BadInput

_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"{_TEXT}|`((?:[^`]|``)+)`|\b(\w*[^\W\d]\w*)\b(?!\s*\(|')")
_NOT_REPEATABLE = re.compile(
    r"\b(?:(rand|randn|random|uuid|shuffle|monotonically_increasing_id|spark_partition_id|now|"
    r"curdate|input_file_\w+|reflect|java_method)\s*\(|(unix_timestamp)\s*\(\s*\)|"
    r"(select|current_date|current_timestamp|current_user|localtimestamp)\b)",
    re.IGNORECASE,
)


def resolve_names(sql: str, columns: Collection[str]) -> tuple[str, list[str]]:
    """The expression with each column under its cleaned name, and the columns that it reads."""
    reads: dict[str, None] = {}

    def rename(token: re.Match[str]) -> str:
        word = token[1] or token[2]
        if not word or not (name := column_names.find(word, columns)):
            return token[0]
        reads[name] = None
        # A bare word that Spark resolves by itself stays, since it may be a keyword here.
        return token[0] if token[0].lower() == name else quoted(name)

    return _TOKEN.sub(rename, sql), list(reads)


def check_repeatable(sql: str, setting: str) -> None:
    code = re.sub(rf"{_TEXT}|`[^`]*`", "''", sql)
    if re.search(r"(^|[(,.])\s*\*\s*($|[),])", code):
        raise BadInput(f"{setting} uses `*`, which includes the label. Give the columns by name.")
    if found := _NOT_REPEATABLE.search(code):
        word = next(group for group in found.groups() if group)
        raise BadInput(
            f"{setting} uses `{word}`. An expression must depend on its own row alone, so that "
            "the row gets the same value whenever it is scored."
        )


def check_own_columns(sql: str, setting: str) -> None:
    """The product's columns, the label among them, are beside the user's by then."""
    for token in _TOKEN.finditer(sql):
        if (word := token[1] or token[2]) and word.startswith("_"):
            raise BadInput(f"{setting} cannot be computed: the table has no column `{word}`.")


def with_expression(frame: DataFrame, name: str, sql: str, setting: str) -> DataFrame:
    """Add a column in which division by zero and failed casts give null."""
    try:
        value = F.expr(sql)
        # A filter refuses windows, aggregates and generators, which a select accepts.
        frame.where(value.isNull())
        return frame.withColumn(name, value)
    except (AnalysisException, ParseException) as error:
        raise BadInput(f"{setting} cannot be computed: {_problem(error)}") from None


def _problem(error: Exception) -> str:
    message = str(error).strip().splitlines()[0]
    if unknown := re.search(r"UNRESOLVED_COLUMN.*?name (`.+?`) cannot", message):
        return f"the table has no column {unknown[1]}. Put a name with spaces between backticks."
    if re.search(r"WHERE|GENERATOR|window", message):
        return "it must give one value for each row, with no window or aggregate."
    return re.sub(r"^\[[\w.]+\] |;( line \d+ pos \d+;?)?$", "", message)

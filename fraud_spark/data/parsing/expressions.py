"""The SQL that a config may hold: `input.where`, `columns.derived` and rules."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.errors import BadInput

if TYPE_CHECKING:
    from fraud_spark.data.parsing.syntax import Syntax

_CONTEXT = {"current_date", "current_timestamp", "current_user", "localtimestamp", "user"}
"""Functions that Spark also calls for a bare name that no column has."""
_NOT_DETERMINISTIC = (
    _CONTEXT
    | {"rand", "randn", "random", "uuid", "shuffle", "now", "curdate", "reflect", "java_method"}
    | {"input_file_name", "input_file_block_start", "input_file_block_length"}
    | {"monotonically_increasing_id", "spark_partition_id"}
)
_NOW = ("unix_timestamp", 0)


def resolve_names(sql: str, columns: Collection[str]) -> tuple[str, list[str]]:
    """The expression with each column under its cleaned name, and the columns that it reads."""
    pieces, reads, position = [], [], 0
    for token in _parse(sql, columns).names if sql else ():
        if name := column_names.find(token.text, columns):
            reads.append(name)
            # A bare word that Spark resolves by itself stays as it is written.
            if sql[token.start : token.end + 1].lower() != name:
                pieces += [sql[position : token.start], quoted(name)]
                position = token.end + 1
    return "".join([*pieces, sql[position:]]), list(dict.fromkeys(reads))


def check_deterministic(sql: str, columns: Collection[str], setting: str) -> None:
    """Refuse an expression whose value does not follow from the columns that it names."""
    syntax = _parse(sql, columns)
    if not syntax.is_parsed:
        raise BadInput(
            f'{setting} cannot be checked. Syntax error, or syntax that is not supported, in "'
            f'{sql:.80}". Write one expression, with any name that is a keyword between backticks.'
        )
    if syntax.has_star or any(name == "identifier" for name, _ in syntax.calls):
        word = "*" if syntax.has_star else "identifier"
        raise BadInput(
            f"{setting} uses `{word}`, which can read the label. Give the columns by name."
        )
    words = ["select"] * syntax.has_subquery
    words += [n for n, args in syntax.calls if n in _NOT_DETERMINISTIC or (n, args) == _NOW]
    unknown = (t.text.lower() for t in syntax.names if not column_names.find(t.text, columns))
    if words := words + [name for name in unknown if name in _CONTEXT]:
        raise BadInput(
            f"{setting} uses `{words[0]}`. An expression must depend on its own row alone, so that "
            "the row gets the same value whenever it is scored."
        )


def check_no_internal_columns(sql: str, columns: Collection[str], setting: str) -> None:
    """For SQL that runs where the product's columns, such as `_label`, are beside the user's."""
    for token in _parse(sql, columns).names:
        if token.text.startswith("_"):
            raise BadInput(f"{setting} cannot be computed: the table has no column `{token.text}`.")


def _parse(sql: str, columns: Collection[str]) -> "Syntax":
    from fraud_spark.data.parsing import syntax  # sqlglot takes 0.2 s to import.

    return syntax.parse(sql, columns)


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

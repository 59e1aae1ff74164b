"""The SQL that a config may hold: `input.where`, `columns.derived` and rules."""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.errors import BadInput

if TYPE_CHECKING:
    from sqlglot import Token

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
    """The expression with each column under its cleaned name, and the columns that it reads.

    Give `columns` with their original names, by which the fields of a struct are known.
    """
    if not sql:
        return sql, []
    syntax, pieces, reads, position = _parse(sql, columns), [], [], 0
    for token in syntax.names:
        name, end = _column(token, syntax, columns)
        if name and token.start >= position:
            reads.append(name)
            # A bare word that Spark resolves by itself stays as it is written.
            if sql[token.start : end + 1].lower() != name:
                pieces += [sql[position : token.start], quoted(name)]
                position = end + 1
    return "".join([*pieces, sql[position:]]), list(dict.fromkeys(reads))


def _column(token: "Token", syntax: "Syntax", columns: Collection[str]) -> tuple[str | None, int]:
    """The column that a name and most of the fields after it stand for, and where they end."""
    own, fields = column_names.find(token.text, columns), syntax.fields.get(token.start, [])
    for depth in range(len(fields), 0, -1):
        path = ".".join([token.text, *(text for text, _ in fields[:depth])])
        name = column_names.find(path, columns)
        # The key `k` of a map `attrs` is not the column `attrs_k`.
        if name and (not own or (isinstance(columns, Mapping) and "." in columns[name])):
            return name, fields[depth - 1][1]
    return own, token.end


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
    unknown = (t.text.lower() for t in syntax.names if not _column(t, syntax, columns)[0])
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
    problem = re.sub(r"^\[[\w.]+\] |;( line \d+ pos \d+;?)?$", "", message)
    if re.search(r'requires the "STRING" type.* has the type "(STRUCT|ARRAY|MAP)<', message):
        return f"{problem} Give the column the type `text` in columns.types to read it as JSON."
    return problem

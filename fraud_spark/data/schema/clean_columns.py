"""Which columns the `clean` table holds, and in what form, so that it reads as its source did."""

from dataclasses import replace

from pyspark.sql.types import StructType

from fraud_spark.data.parsing import expressions
from fraud_spark.data.parsing.row_parser import dependencies
from fraud_spark.data.tables.parser import JoiningParser


def clean_columns(parser: JoiningParser, where: str | None) -> tuple[JoiningParser, list[str]]:
    """Delta refuses many names of fields, so a nested value is JSON unless SQL reads it.

    A struct is there by its fields, and an entity's key by its parts.
    """
    schema = parser.schema
    filtered_by = expressions.resolve_names(where or "", schema.original_names)[1]
    used = dependencies(
        [*schema.used_columns, *schema.derived, *filtered_by], schema, parser.profile
    )
    structs = {n for n, stored in parser.scan.types.items() if isinstance(stored, StructType)}
    omitted = structs.difference(used).union(schema.entity_keys)
    nested = {name: stored for name, stored in schema.nested.items() if name in used}
    schema = schema.model_copy(update={"nested": nested})
    parser = replace(parser, columns=replace(parser.columns, schema=schema), schema=schema)
    return parser, [n for n in parser.names if n not in omitted]

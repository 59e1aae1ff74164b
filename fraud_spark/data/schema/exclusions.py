"""Keeps protected attributes and sensitive values from becoming features."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import TypeVar

from fraud_spark.config.input import ColumnsConfig
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.row_parser import RowParser, dependencies
from fraud_spark.data.schema import sensitive
from fraud_spark.data.sources.scan import reading
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema

PROTECTED = "a protected attribute; columns.allow lets it in"
_DERIVED_ROWS = 1_000
_Parser = TypeVar("_Parser", bound=RowParser)


def sensitive_reason(contents: str) -> str:
    return f"{contents}, which are never written out"


def without_excluded(parser: _Parser, columns: ColumnsConfig) -> _Parser:
    """The schema's `identity` stays as it is, so that hashed ids do not depend on exclusions."""
    schema, sample = parser.schema, parser.columns.sample
    undated = [name for name, kind in schema.kinds.items() if kind != "time"]
    contents = find_sensitive(undated, schema.original_names, sample.values)
    contents |= _sensitive_derived(parser, contents)
    keys = schema.entity_keys
    contents |= {key: contents[part] for key in keys for part in keys[key] if part in contents}
    allowed = {schema.find(name) for name in columns.allow}
    for entity in schema.entities:
        if is_protected(entity, schema, allowed):
            raise BadInput(
                f'columns.entities has "{schema.original_name(entity)}", whose history would '
                "let the model use a protected attribute. Remove it, or list it in columns.allow."
            )
    features = [*schema.numbers, *schema.categories]
    excluded = {name: PROTECTED for name in features if is_protected(name, schema, allowed)}
    excluded |= {name: sensitive_reason(contents[name]) for name in features if name in contents}
    return parser.with_schema(
        numbers=[name for name in schema.numbers if name not in excluded],
        categories=[name for name in schema.categories if name not in excluded],
        left_out=schema.left_out | excluded,
        sensitive=contents,
    )


def find_sensitive(
    names: Collection[str], original_names: Mapping[str, str], values: Mapping[str, Counter[str]]
) -> dict[str, str]:
    by_column = {name: sensitive.contents(original_names[name], values[name]) for name in names}
    return {name: contents for name, contents in by_column.items() if contents}


def is_protected(name: str, schema: InputSchema, allowed: Collection[str | None]) -> bool:
    """A derived column is, if it reads one that is."""
    sources = dependencies([name], schema, schema.saved_profile)
    return name not in allowed and any(
        source not in allowed and sensitive.is_protected(schema.original_name(source))
        for source in sources
    )


def _sensitive_derived(parser: RowParser, stored: Collection[str]) -> dict[str, str]:
    """A card number's first digits are a fair feature, so it is the values that decide."""
    schema = parser.schema
    names = [
        n
        for n in schema.derived
        if n not in schema.entity_keys
        and set(dependencies([n], schema, parser.profile)) & {*stored}
    ]
    if not names:
        return {}
    frame = parser.parse(names, None)
    values = {}
    for name in names:
        text = frame.selectExpr(sql.as_text(sql.quoted(name), frame.schema[name].dataType))
        with reading(parser.scan.name):
            rows = text.toDF("text").dropna().distinct().take(_DERIVED_ROWS)
        values[name] = Counter(row.text for row in rows)
    return find_sensitive(names, schema.original_names, values)

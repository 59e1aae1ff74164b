"""Keeps protected attributes and sensitive values from becoming features."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from fraud_spark.config.input import ColumnsConfig
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.row_parser import RowParser, dependencies
from fraud_spark.data.schema import sensitive
from fraud_spark.data.sources.scan import reading
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema

PROTECTED = "a protected attribute; columns.allow lets it in"
_DERIVED_ROWS = 1_000


def sensitive_reason(contents: str) -> str:
    return f"{contents}, which are never written out"


def without_excluded(typed: RowParser, columns: ColumnsConfig) -> RowParser:
    """The layout's `identity` stays as it is, so that made ids do not depend on what is barred."""
    schema, sample = typed.schema, typed.parser.sample
    undated = [name for name, kind in schema.kinds.items() if kind != "time"]
    held = sensitive_among(undated, schema.original_names, sample.values)
    held |= _sensitive_derived(typed, held)
    allowed = {schema.find(name) for name in columns.allow}
    for entity in schema.entities:
        if _is_protected(entity, schema, allowed):
            raise BadInput(
                f'columns.entities has "{schema.original_name(entity)}", whose history would let the '
                "model go by a protected attribute. Remove it, or list it under columns.allow."
            )
    features = [*schema.numbers, *schema.categories]
    barred = {name: PROTECTED for name in features if _is_protected(name, schema, allowed)}
    barred |= {name: sensitive_reason(held[name]) for name in features if name in held}
    update = {
        "numbers": [name for name in schema.numbers if name not in barred],
        "categories": [name for name in schema.categories if name not in barred],
        "left_out": schema.left_out | barred,
        "sensitive": held,
    }
    return replace(typed, schema=schema.model_copy(update=update))


def sensitive_among(
    names: Collection[str], original_names: Mapping[str, str], values: Mapping[str, Counter[str]]
) -> dict[str, str]:
    found = {name: sensitive.contents(original_names[name], values[name]) for name in names}
    return {name: contents for name, contents in found.items() if contents}


def _is_protected(name: str, schema: InputSchema, allowed: Collection[str | None]) -> bool:
    """A derived column is, if it reads one that is."""
    sources = dependencies([name], schema, schema.saved_profile)
    return name not in allowed and any(
        source not in allowed and sensitive.is_protected(schema.original_name(source))
        for source in sources
    )


def _sensitive_derived(typed: RowParser, stored: Collection[str]) -> dict[str, str]:
    """A card number's first digits are a fair feature, so it is the values that decide."""
    schema = typed.schema
    names = [
        n for n in schema.derived if set(dependencies([n], schema, typed.profile)) & set(stored)
    ]
    if not names:
        return {}
    frame = typed.values(names, None)
    values = {}
    for name in names:
        text = frame.selectExpr(sql.as_text(sql.quoted(name), frame.schema[name].dataType))
        with reading(typed.parser.scan.name):
            rows = text.toDF("text").dropna().distinct().take(_DERIVED_ROWS)
        values[name] = Counter(row.text for row in rows)
    return sensitive_among(names, schema.original_names, values)

"""Keeps protected attributes and sensitive values from becoming features."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from fraud_spark.config.table import Columns
from fraud_spark.data import sensitive, texts
from fraud_spark.data.layout import Layout
from fraud_spark.data.scan import reading
from fraud_spark.data.typed import Typed, behind
from fraud_spark.errors import BadInput

PROTECTED = "a protected attribute; columns.allow lets it in"
_DERIVED_ROWS = 1_000


def sensitive_reason(contents: str) -> str:
    return f"{contents}, which are never written out"


def without_barred(typed: Typed, columns: Columns) -> Typed:
    """The layout's `identity` stays as it is, so that made ids do not depend on what is barred."""
    layout, sample = typed.layout, typed.parser.sample
    undated = [name for name, kind in layout.kinds.items() if kind != "time"]
    held = sensitive_among(undated, layout.spelt, sample.values)
    held |= _sensitive_derived(typed, held)
    allowed = {layout.find(name) for name in columns.allow}
    for entity in layout.entities:
        if _is_protected(entity, layout, allowed):
            raise BadInput(
                f'columns.entities has "{layout.spelling(entity)}", whose history would let the '
                "model go by a protected attribute. Remove it, or list it under columns.allow."
            )
    features = [*layout.numbers, *layout.categories]
    barred = {name: PROTECTED for name in features if _is_protected(name, layout, allowed)}
    barred |= {name: sensitive_reason(held[name]) for name in features if name in held}
    update = {
        "numbers": [name for name in layout.numbers if name not in barred],
        "categories": [name for name in layout.categories if name not in barred],
        "left_out": layout.left_out | barred,
        "sensitive": held,
    }
    return replace(typed, layout=layout.model_copy(update=update))


def sensitive_among(
    names: Collection[str], spelt: Mapping[str, str], values: Mapping[str, Counter[str]]
) -> dict[str, str]:
    found = {name: sensitive.contents(spelt[name], values[name]) for name in names}
    return {name: contents for name, contents in found.items() if contents}


def _is_protected(name: str, layout: Layout, allowed: Collection[str | None]) -> bool:
    """A derived column is, if it reads one that is."""
    sources = behind([name], layout, layout.saved_profile)
    return name not in allowed and any(
        source not in allowed and sensitive.is_protected(layout.spelling(source))
        for source in sources
    )


def _sensitive_derived(typed: Typed, stored: Collection[str]) -> dict[str, str]:
    """A card number's first digits are a fair feature, so it is the values that decide."""
    layout = typed.layout
    names = [n for n in layout.derived if set(behind([n], layout, typed.profile)) & set(stored)]
    if not names:
        return {}
    frame = typed.values(names, None)
    values = {}
    for name in names:
        text = frame.selectExpr(texts.as_text(texts.quoted(name), frame.schema[name].dataType))
        with reading(typed.parser.scan.name):
            rows = text.toDF("text").dropna().distinct().take(_DERIVED_ROWS)
        values[name] = Counter(row.text for row in rows)
    return sensitive_among(names, layout.spelt, values)

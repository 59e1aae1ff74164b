"""Tells the user what reading decided for them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from fraud_spark.config import column_names
from fraud_spark.data.parsing.sample import Sample
from fraud_spark.data.sources.scan import Scan
from fraud_spark.inference.bundle.input_schema import InputSchema

_NAMES_SHOWN = 8


def schema_notes(schema: InputSchema, sample: Sample) -> Iterator[str]:
    by_reason = defaultdict(list)
    for name, reason in schema.left_out.items():
        if name not in schema.dates:  # Training says what becomes of those.
            by_reason[reason].append(name)
    for reason, columns in by_reason.items():
        yield f"Left out ({reason}): {_listed(schema.original_names[name] for name in columns)}."
    numbered = [
        f'"{original}" is {name}'
        for name, original in schema.original_names.items()
        if column_names.was_numbered(name, original)
    ]
    if numbered:
        yield f"Numbered, since another column has the name: {_listed(numbered)}."
    remarks = schema.saved_profile.remarks
    yield from (remarks[name] for name in schema.numbers if name in remarks)
    for name in schema.categories:
        values, formats = sample.measures(name), sample.numbers(name)
        if len(values) > 100 and formats.non_number and formats.readable > 0.8 * values.total():
            yield (
                f'"{schema.original_names[name]}" is read as a category, because it has values '
                f'like "{formats.non_number:.40}" among its numbers. `columns.types` '
                "overrides that."
            )
    mapping = schema.label_mapping
    if mapping and len(mapping.bad) == 1 and len(mapping.good) > 1:
        yield f'"{mapping.bad[0]}" counts as bad, and these as good: {", ".join(mapping.good)}.'


def file_notes(scan: Scan, used: Collection[str]) -> Iterator[str]:
    if scan.ignored_files:
        yield f"Not read, being named as copies or as other files: {_listed(scan.ignored_files)}."
    if lacked := [scan.original_names[name] for name in scan.partial_columns if name in used]:
        yield f"Some files lack these columns, so those values are missing: {_listed(lacked)}."


def _listed(names: Iterable[str]) -> str:
    shown = [name or "(no name)" for name in names]
    more = len(shown) - _NAMES_SHOWN
    return ", ".join(shown[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")

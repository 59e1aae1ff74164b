"""Tells the user what reading decided for them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from fraud_spark.data.parsing.sample import Sample
from fraud_spark.data.sources.scan import Scan
from fraud_spark.inference.bundle.input_schema import InputSchema

_NAMES_SHOWN = 8


def schema_notes(schema: InputSchema, sample: Sample) -> Iterator[str]:
    by_reason = defaultdict(list)
    for name, reason in schema.left_out.items():
        by_reason[reason].append(name)
    for reason, columns in by_reason.items():
        yield f"Left out ({reason}): {_listed(schema.original_names[name] for name in columns)}."
    remarks = schema.saved_profile.remarks
    yield from (remarks[name] for name in schema.numbers if name in remarks)
    for name in schema.categories:
        values, forms = sample.measures(name), sample.numbers(name)
        if len(values) > 100 and forms.stray and forms.readable > 0.8 * values.total():
            yield (
                f'"{schema.original_names[name]}" is read as a category, because it has values like '
                f'"{forms.stray:.40}" among its numbers. `columns.types` overrides that.'
            )
    words = schema.label_words
    if words and len(words.bad) == 1 and len(words.good) > 1:
        yield f'"{words.bad[0]}" counts as bad, and these as good: {", ".join(words.good)}.'


def file_notes(scan: Scan, used: Collection[str]) -> Iterator[str]:
    if scan.passed_over:
        yield f"Not read, being named as copies or as other files: {_listed(scan.passed_over)}."
    if patchy := [scan.original_names[name] for name in scan.patchy if name in used]:
        yield f"Some files lack these columns, so their rows have gaps: {_listed(patchy)}."


def _listed(names: Iterable[str]) -> str:
    original_names = [name or "(no name)" for name in names]
    more = len(original_names) - _NAMES_SHOWN
    return ", ".join(original_names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")

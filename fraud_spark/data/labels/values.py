"""Reads a label column as 1, 0 or not known."""

from difflib import get_close_matches

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.input import LabelValues
from fraud_spark.data.schema.sensitive import redacted
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.inference.bundle.dataset_profile import LabelMapping

YES_NO = LabelMapping(bad=["1", "true", "yes", "y", "t"], good=["0", "false", "no", "n", "f"])
_SIDES = [(YES_NO.bad, YES_NO.good), (YES_NO.good, YES_NO.bad)]
_MAX_VALUES = 50


def _normalize(text: Column) -> Column:
    """ARFF exports keep single quotes around their labels."""
    return F.lower(F.replace(text, F.lit("'")))


def label(text: Column, mapping: LabelMapping) -> Column:
    word = _normalize(text)
    tidied = F.when(word.isin(mapping.bad), 1).when(word.isin(mapping.good), 0)
    # Most rows are good, and written plainly, so they need not be tidied.
    return F.when(text.isin(mapping.good[:1]), 0).otherwise(tidied)


def distinct_labels(rows: DataFrame, text: Column) -> list[str]:
    """The most frequent values, and one more than the limit where there are too many."""
    counts = rows.where(text.isNotNull()).groupBy(_normalize(text).alias("word")).count()
    return [row.word for row in counts.orderBy(F.desc("count"), "word").take(_MAX_VALUES + 1)]


def infer_mapping(
    positive: LabelValues, negative: LabelValues, values: list[str], column: str
) -> LabelMapping:
    """`positive` is bad. Without `negative`, the other values that the table has are good."""
    if len(values) > _MAX_VALUES:
        raise BadInput(
            f'The label "{column}" has over {_MAX_VALUES} values. Is it the right column?'
        )
    bad = _matched(positive, values)
    good = sorted(set(values) - set(bad)) if negative is None else _matched(negative, values)
    if both := set(bad) & set(good):
        raise BadInput(f'"{min(both)}" is in both columns.positive and columns.negative.')
    mapped = bad if negative is None else [*bad, *good]
    unmapped = [value for value in values if value not in mapped]
    for setting, words in {"positive": bad, "negative": good}.items():
        absent = [word for word in words if word not in values]
        # One of several may well be absent from a table, unless it looks like a typo.
        wrong = [word for word in absent if get_close_matches(word, unmapped, cutoff=0.8)]
        if absent == words and unmapped:
            wrong = absent
        if wrong and len(values) > 1:
            raise BadInput(
                f'columns.{setting} is "{wrong[0]}", but the label "{column}" has only '
                f"{_listed(values)}.{did_you_mean(wrong[0], map(redacted, values))}"
            )
    for synonyms, opposite in _SIDES:
        if set(bad) <= set(synonyms) and set(values) | set(good) <= {*bad, *opposite}:
            return LabelMapping(bad=synonyms, good=opposite)
    return LabelMapping(bad=bad, good=good)


def is_yes_no(positive: LabelValues, negative: LabelValues) -> bool:
    return set(_words(positive)) <= set(YES_NO.bad) and set(_words(negative)) <= set(YES_NO.good)


def _words(given: LabelValues) -> list[str]:
    listed = [] if given is None else given if isinstance(given, list) else [given]
    return [str(value).strip().lower().replace("'", "").removesuffix(".0") for value in listed]


def _matched(given: LabelValues, values: list[str]) -> list[str]:
    """YAML turns yes into true, so a word stands for its synonyms unless the table has it."""
    matched = []
    for wanted in _words(given):
        synonyms = next((side for side, _ in _SIDES if wanted in side and wanted not in values), [])
        matched += [value for value in values if value in synonyms] or [wanted]
    return list(dict.fromkeys(matched))


def not_a_label(column: str, values: list[str]) -> BadInput:
    way_out = "Set `columns.positive` to the value that means bad"
    if len(values) > 2:
        way_out += " or a list of them, and `columns.negative` to those that mean good"
    return BadInput(
        f'The label "{column}" has the values {_listed(values)}, where 0/1, true/false or yes/no '
        f"is expected. {way_out}."
    )


def _listed(values: list[str]) -> str:
    shown = ", ".join(f'"{redacted(value):.40}"' for value in values[:8])
    return shown + ", ..." * (len(values) > 8)

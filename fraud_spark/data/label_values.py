"""Reads a label column as 1, 0 or not known."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.profile import LabelWords
from fraud_spark.errors import BadInput, did_you_mean

YES_NO = LabelWords(bad=["1", "true", "yes", "y", "t"], good=["0", "false", "no", "n", "f"])
_MAX_VALUES = 50


def word(text: Column) -> Column:
    """ARFF exports keep single quotes around their labels."""
    return F.lower(F.replace(text, F.lit("'")))


def label(text: Column, words: LabelWords) -> Column:
    tidied = F.when(word(text).isin(words.bad), 1).when(word(text).isin(words.good), 0)
    # Most rows are good, and spelt plainly, so they need not be tidied.
    return F.when(text.isin(words.good[:1]), 0).otherwise(tidied)


def values_of(rows: DataFrame, text: Column) -> list[str]:
    """The commonest values, and one more than the limit where there are too many."""
    counts = rows.where(text.isNotNull()).groupBy(word(text).alias("word")).count()
    return [row.word for row in counts.orderBy(F.desc("count"), "word").take(_MAX_VALUES + 1)]


def words_for(positive: bool | str, values: list[str], column: str) -> LabelWords:
    """`positive` is bad, and the other values that the table has are good."""
    if len(values) > _MAX_VALUES:
        raise BadInput(
            f'The label "{column}" has over {_MAX_VALUES} values. Is it the right column?'
        )
    wanted = str(positive).strip().lower().replace("'", "").removesuffix(".0")
    sides = [(YES_NO.bad, YES_NO.good), (YES_NO.good, YES_NO.bad)]
    # YAML turns yes into true, so a word stands for its synonyms unless the table has it as such.
    alike, opposite = next((side for side in sides if wanted in side[0]), ([wanted], []))
    bad = [wanted] if wanted in values else [value for value in values if value in alike]
    good = sorted(set(values) - set(bad))
    if not bad and len(values) > 1:
        raise BadInput(
            f'columns.positive is "{positive}", but the label "{column}" has only '
            f"{_listed(values)}.{did_you_mean(wanted, values)}"
        )
    if opposite and set(good) <= set(opposite):
        return LabelWords(bad=alike, good=opposite)
    return LabelWords(bad=bad or [wanted], good=good)


def not_a_label(column: str, values: list[str]) -> BadInput:
    way_out = "Set `columns.positive` to the value that means bad"
    if len(values) > 2:
        way_out += ", list those that mean not known yet in `input.missing`, or use `input.where`"
    return BadInput(
        f'The label "{column}" has the values {_listed(values)}, where 0/1, true/false or yes/no '
        f"is expected. {way_out}."
    )


def _listed(values: list[str]) -> str:
    return ", ".join(f'"{value:.40}"' for value in values[:8]) + (", ..." * (len(values) > 8))

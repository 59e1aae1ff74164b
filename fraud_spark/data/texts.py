"""Any stored value as text, spelt the same whatever type it was stored in.

This module and its neighbours build SQL fragments rather than Columns, because each Column
operation is a round trip to the JVM and a wide table needs thousands. Only cleaned names and
hex-encoded settings go into them.
"""

from collections.abc import Iterable

from pyspark.sql import types as T

NO_VALUE = frozenset(
    ["", "NA", "N/A", "n/a", "null", "NULL", "Null", "NaN", "nan", "#N/A", "<NA>", "NaT", "\\N"]
)
NO_MEASURE = frozenset(
    {word.lower() for word in NO_VALUE}
    | {"none", "nil", "n.a.", "unknown", "missing", "(null)", "?", ".", "-", "--", "\u2013"}
    | {"\u2014", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "0000-00-00"}
    | {"0000-00-00 00:00:00"}
)
"""In lower case. These can be a category's level, but never a number or a date."""

NESTED = (T.ArrayType, T.MapType, T.StructType)


def quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def literal(text: str) -> str:
    """Hexadecimal, so that no quote, backslash or ${variable} in it can be read as SQL."""
    return f"'{text}'" if text.isalnum() else f"CAST(X'{text.encode().hex()}' AS STRING)"


def _trimmed(text: str) -> str:
    return f"trim(replace({text}, char(160), ' '))"


def as_text(value: str, stored: T.DataType) -> str:
    """Whole numbers get no decimal point, and NaN is null."""
    if isinstance(stored, T.StringType):
        return _trimmed(value)
    if isinstance(stored, T.DecimalType):
        return rf"regexp_replace(CAST({value} AS STRING), r'(\.\d*[1-9])0+$|\.0+$', '$1')"
    if isinstance(stored, T.FractionalType):
        return (
            f"CASE WHEN abs({value}) < 1e18 AND {value} = rint({value}) "
            f"THEN CAST(CAST({value} AS BIGINT) AS STRING) "
            f"WHEN NOT isnan({value}) THEN CAST({value} AS STRING) END"
        )
    if isinstance(stored, T.BinaryType):
        return f"hex({value})"
    return f"to_json({value})" if isinstance(stored, NESTED) else f"CAST({value} AS STRING)"


def present(value: str, stored: T.DataType, missing: Iterable[str]) -> str:
    """Trimmed text, or null for the words that stand for no value."""
    text, own = as_text(value, stored), set(missing)
    if not own and not isinstance(stored, T.StringType):
        return text
    words = ", ".join(map(literal, sorted(own | NO_VALUE)))
    return f"IF({text} IN ({words}), NULL, {text})"


def measured(text: str, missing: Iterable[str]) -> str:
    """As `present`, for the text of a number or a date."""
    words = ", ".join(map(literal, sorted(NO_MEASURE | {word.lower() for word in missing})))
    return f"IF(lower({_trimmed(text)}) IN ({words}), NULL, {_trimmed(text)})"


def level(text: str) -> str:
    """1.0 is the level 1: pandas writes whole numbers so in a column that has gaps."""
    whole = rf"regexp_replace({text}, r'^(-?\d+)\.0+$', '$1')"
    return f"IF(contains({text}, '.0'), {whole}, {text})"

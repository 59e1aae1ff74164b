"""Any stored value as text, written the same whatever type it was stored in.

This module and its neighbours build SQL fragments rather than Columns, because each Column
operation is a round trip to the JVM and a wide table needs thousands. Only cleaned names and
hex-encoded settings go into them.
"""

import re
from collections.abc import Collection, Iterable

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

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d*)?([eE][+-]?\d{1,2})?", re.ASCII)

NESTED = (T.ArrayType, T.MapType, T.StructType)


def quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def literal(text: str) -> str:
    """Hexadecimal, so that no quote, backslash or ${variable} in it can be read as SQL."""
    return f"'{text}'" if text.isalnum() else f"CAST(X'{text.encode().hex()}' AS STRING)"


def ddl(stored: T.DataType) -> str:
    """Unlike `simpleString`, it quotes the names of fields."""
    if isinstance(stored, T.StructType):
        return f"struct<{', '.join(f'{quoted(f.name)}: {ddl(f.dataType)}' for f in stored)}>"
    if isinstance(stored, T.MapType):
        return f"map<{ddl(stored.keyType)}, {ddl(stored.valueType)}>"
    if isinstance(stored, T.ArrayType):
        return f"array<{ddl(stored.elementType)}>"
    return stored.simpleString()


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


def present(
    value: str, stored: T.DataType, missing: Collection[str], usual: Iterable[str] = NO_VALUE
) -> str:
    """Trimmed text, or null for the `usual` words for no value and for the user's own."""
    text = as_text(value, stored)
    if not missing and not isinstance(stored, T.StringType):
        return text
    is_missing = _among(text, [*usual, *missing], numbers_in(missing))
    if isinstance(stored, T.FloatType):  # Single precision holds 99999999 as 1e8.
        is_missing += "".join(f" OR {value} = float({n!r}D)" for n in numbers_in(missing))
    return f"IF({is_missing}, NULL, {text})"


def measured(text: str, missing: Collection[str]) -> str:
    """As `present`, for the text of a number or a date."""
    words = [*NO_MEASURE, *(word.lower() for word in missing)]
    is_missing = _among(f"lower({_trimmed(text)})", words, numbers_in(missing))
    return f"IF({is_missing}, NULL, {_trimmed(text)})"


def entity(text: str, placeholders: Collection[str]) -> str:
    """Null for the placeholders, which are in lower case, however they are cased or bracketed."""
    if not placeholders:
        return text
    is_missing = _among(f"lower(btrim({text}, '()<>[]'))", placeholders, ())
    return f"IF({is_missing}, NULL, {text})"


def unless_plain(value: str, tidied: str, words: Collection[str]) -> str:
    """Most keys end in a digit that no word for a missing value does, and need only trimming."""
    ends = sorted(set("123456789") - {word[-1:] for word in words})
    if not ends or numbers_in(words):
        return tidied
    is_plain = " OR ".join(f"endswith({value}, '{end}')" for end in ends)
    return f"IF({is_plain}, {_trimmed(value)}, {tidied})"


def numbers_in(words: Iterable[str]) -> list[float]:
    return sorted({float(word) for word in words if _NUMBER.fullmatch(word)})


def doubles(numbers: Iterable[float]) -> str:
    return ", ".join(f"{number!r}D" for number in numbers)


def _among(text: str, words: Iterable[str], numbers: Collection[float]) -> str:
    """Bare digits are compared as text, because 007 and 7 are two codes."""
    whole = (str(int(number)) for number in numbers if number.is_integer() and abs(number) < 2**53)
    listed = f"{text} IN ({', '.join(map(literal, sorted({*words, *whole})))})"
    if not numbers:
        return listed
    equal = f"try_cast({text} AS DOUBLE) IN ({doubles(numbers)})"
    return f"{listed} OR (contains({text}, '.') AND {equal})"


def level(text: str) -> str:
    """1.0 is the level 1: pandas writes whole numbers so in a column with missing values."""
    whole = rf"regexp_replace({text}, r'^(-?\d+)\.0+$', '$1')"
    return f"IF(contains({text}, '.0'), {whole}, {text})"

"""Numbers as people write them: `$1,200`, `10.65%`, `1.234,5 €`, `(12.50)`."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from fraud_spark.config.input import DecimalMark

# The patterns are valid in both Python, for the sample, and Java, for the table.
_CURRENCY = (
    r"(?:US|[ACR])?[$£€¥₹₩₽₺₦₱₪฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|"
    r"BRL|MXN|ZAR|kr\.?|zł|Kč"
)
_SPACE = r"[ \u00a0\u202f\u2009]"
_DECORATION = rf"{_CURRENCY}|%|(?<!\d){_SPACE}|{_SPACE}(?!\d)"
_GROUP = rf"(?<=\d)(?:{_SPACE}|[\x27\u2019])(?=\d{{3}}(?!\d))"
_NEGATIVE = r"^\((.+)\)$|^(.+)-$|^[\u2212\u2013](.+)$"
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.I | re.ASCII)
_NOISE = re.compile(f"{_DECORATION}|{_GROUP}")


def _written_with(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+"
    number = rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?"
    return re.compile(number, re.I | re.ASCII)


_WITH_POINT, _WITH_COMMA = _written_with(".", ","), _written_with(",", ".")


@dataclass(frozen=True)
class NumberFormats:
    """How the sampled values of one column are written."""

    readable: int
    votes: Counter[DecimalMark]
    """Values that only one decimal mark explains."""
    ambiguous: str | None
    """A value that the two marks read differently, such as 1,200."""
    plain: bool
    whole: bool
    non_number: str | None
    """A value that is no number."""


def number_formats(values: Counter[str]) -> NumberFormats:
    readable, ambiguous, non_number, plain, whole = 0, None, None, True, True
    votes: Counter[DecimalMark] = Counter()
    for value, count in values.items():
        if value.isascii() and value.isdigit():
            readable += count
            continue
        simple = bool(_PLAIN.fullmatch(value))
        bare = value if simple else re.sub(_NEGATIVE, r"-\1\2\3", _NOISE.sub("", value))
        point, comma = simple or _WITH_POINT.fullmatch(bare), _WITH_COMMA.fullmatch(bare)
        if not (point or comma):
            non_number = non_number or value
            continue
        readable += count
        plain &= simple
        if "." in bare or "," in bare:
            whole &= bare.endswith(".0")
            if not (point and comma) or ("," in bare and re.match(r"[-(]?[$£¥₹]", value)):
                votes["." if point else ","] += count
            elif not ambiguous or "," in bare:
                ambiguous = value
    return NumberFormats(readable, votes, ambiguous, plain, whole, non_number)


def infer_mark(columns: Iterable[NumberFormats]) -> DecimalMark | None:
    """The mark that the values show, when they agree."""
    votes: Counter[DecimalMark] = sum((formats.votes for formats in columns), Counter())
    agreed = [mark for mark, count in votes.items() if count > 0.9 * votes.total()]
    return agreed[0] if agreed else None


def number_sql(text: str, mark: DecimalMark, plain: bool) -> str:
    """Null for text that is no number. A column of plain numbers tries the cheap cast first."""
    group = "," if mark == "." else "."
    thousands = rf"(?<=\d)(?<!^0)(?<!^-0)[{group}](?=(\d\d[{group}])*\d{{3}}(?!\d))"
    bare = f"regexp_replace({text}, r'{_DECORATION}|{_GROUP}|{thousands}', '')"
    if plain and mark == ".":
        return f"coalesce(try_cast({text} AS DOUBLE), try_cast({bare} AS DOUBLE))"
    signed = f"regexp_replace({bare}, r'{_NEGATIVE}', '-$1$2$3')"
    pointed = signed if mark == "." else f"replace({signed}, ',', '.')"
    return f"try_cast({pointed} AS DOUBLE)"

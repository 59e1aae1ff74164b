"""Recognises values that must not be written out, and columns that a model must not use."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from math import sqrt

MASK = "***"

_PROTECTED = re.compile(
    r"\b(sex|gender|(fe)?male|race|racial|ethnic|ethnicity|hispanic|religion|religious|"
    r"marital|married|marriage|(marital|family|civil) ?status)\b"
)
_IDENTIFIER_NAME = re.compile(
    r"\b(ssn|social security|(national|tax) id|passport|iban|pan|(tele)?phone|mobile|"
    r"(card|cc) ?(?=n))( ?(no|nr|num|number))?$"
)
_IDENTIFIER = re.compile(r"[A-Z+(]{0,2}(\d[ ()-]{0,2}){7,}(\.0)?")
_MEASUREMENT = re.compile(r"^-?\d{0,11}\.[\deE-]+\n", re.MULTILINE)
_ENOUGH_MATCHES = 3
_BY_CHANCE = 0.1
"""The share of all numbers that pass Luhn's check."""


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    doubled = sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + doubled) % 10 == 0


def _passes_mod_97(iban: str) -> bool:
    rotated = (iban[4:] + iban[:4]).replace(" ", "")
    return int("".join(str(int(character, 36)) for character in rotated)) % 97 == 1


_FORMS: dict[str, tuple[re.Pattern[str], Callable[[str], bool]]] = {
    "e-mail addresses": (re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"), bool),
    "IBANs": (re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}\b", re.ASCII), _passes_mod_97),
    "card numbers": (
        re.compile(r"[1-9](?<!\d.)(?<!\d[.,].)(?:[ -]?\d){11,18}(?!\d)", re.ASCII),
        _passes_luhn,
    ),
    "social security numbers": (re.compile(r"\d(?<![\d-].)\d\d[ -]\d\d[ -]\d{4}(?![\d-])"), bool),
}


def is_protected(original_name: str) -> bool:
    """Whether the column is named for sex, race, ethnicity, religion or marital status."""
    return bool(_PROTECTED.search(_words(original_name)))


def contents(original_name: str, values: Counter[str]) -> str | None:
    """What a column with these sampled values holds, if that identifies people."""
    # Most cells of a wide table are measurements, and one pass is done with those.
    text = _MEASUREMENT.sub("", "\n".join(values))
    for noun, (pattern, is_valid) in _FORMS.items():
        matches = set(pattern.findall(text))
        valid = [match for match in matches if is_valid(match)]
        if len(valid) >= _ENOUGH_MATCHES:
            expected = _BY_CHANCE * len(matches)
            if len(valid) > expected + 4 * sqrt(expected * (1 - _BY_CHANCE)):
                return noun
        elif valid and len(valid) == len(matches) and _mostly(values, pattern.search):
            return noun
    if _IDENTIFIER_NAME.search(_words(original_name)) and _mostly(values, _IDENTIFIER.fullmatch):
        return "numbers that identify people"
    return None


def has_any(values: Iterable[str]) -> bool:
    text = "\n".join(values)
    return redacted(text) != text


def redacted(text: str) -> str:
    """For a value that is quoted in a message."""
    for pattern, is_valid in _FORMS.values():
        for match in filter(is_valid, pattern.findall(text)):
            text = text.replace(match, MASK)
    return text


def _mostly(values: Counter[str], matches: Callable[[str], object]) -> bool:
    return 2 * sum(count for value, count in values.items() if matches(value)) > values.total()


def _words(original_name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", original_name)
    return " ".join(re.findall(r"[^\W\d_]+", spaced.lower()))

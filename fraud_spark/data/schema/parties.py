"""Guesses an unknown table's entities: the parties that recur, and the roles of one party."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from fraud_spark.data.parsing.na_values import NO_ENTITY
from fraud_spark.data.schema.roles import EVENT, RoleGuesser
from fraud_spark.data.schema.sensitive import is_protected

_PERSON = "customer|cust|client|user|member|borrower|applicant|claimant|holder|buyer|payer|sender"
_ACTOR = f"{_PERSON}|card|cc|pan|account|acct|acc|iban|wallet|entity|party|subscriber"
_OTHER = "merchant|terminal|device|seller|vendor|provider|shop|store|atm|agent|ip|email|phone"
_RECEIVING = "receiver|recipient|payee|beneficiary|counterparty|creditor"
_PARTY = f"{_ACTOR}|{_OTHER}|{_RECEIVING}|originator|debtor"
# Alone, these may as well be a country, a channel or a sum of money.
_OUTWARD, _INWARD = "from|source|src|origin|orig|debit", "to|target|dst|destination|dest|credit"
_KEY = "id|uuid|key|hash|token|number|num|no|nr|fingerprint"
_SUFFIX = f"{_KEY}|name|address|addr|code"

_ONLY_PARTY_WORDS = re.compile(rf"(?!nu|n[or]_)(?:{_PARTY}|{_OUTWARD}|{_INWARD}|{_SUFFIX}|[\d_])+")
_ENDS_IN_PARTY = re.compile(rf"_(?:{_PARTY})_?({_SUFFIX})?$")
_ANY_KEY = re.compile(r"_(id|uuid|key)$")
_NO_PARTY = re.compile(
    rf"(^|_)({EVENT}|row|record|request|trace|batch|file|job|type|class|category|status|state|"
    r"country|region|city|currency|product|item|channel|mcc|reason|method|group|segment|level|"
    r"plan|date|time|label|version|model|rule)s?_"
)
_ROLE = re.compile(
    rf"(?<![a-z])({_OUTWARD}|{_INWARD}|{_RECEIVING}|sender|payer|originator|debtor)(?![a-z])"
)
_PERSONAL_NAME = re.compile(r"(first|last|given|family|sur|fore|middle|full)_?name|^(first|last)$")
_MAX_ENTITIES = 4
_MIN_LEVELS = (10, 10, 30)
"""By how surely the name is a party's. Fewer values are a mere attribute."""
_MIN_SHARED = 3


@dataclass(frozen=True)
class Parties:
    entities: list[list[str]]
    """For each entity, the columns of its roles."""
    others: list[str]
    """Columns that identify something too."""
    personal_names: list[str]


def guess_parties(
    table: RoleGuesser, taken: Collection[str], recurs_in_table: Callable[[str], bool]
) -> Parties:
    """`recurs_in_table` is asked about a column whose values the sample shows once each."""
    free = [name for name in table.kinds if name not in taken]
    personal = [name for name in free if _holds_personal_names(table, name)]
    ranks = {n: r for n in free if n not in personal and (r := _rank(table, n)) is not None}

    def order(name: str) -> tuple[int, bool, bool]:
        words = table.words(name)
        return ranks[name], words.endswith("name"), not re.search(_ACTOR, words)

    entities: list[list[str]] = []
    for name in sorted(ranks, key=order):
        chosen = [column for roles in entities for column in roles]
        if any(_stem(table, name) == _stem(table, other) for other in chosen):
            personal += [name] * bool(re.search(rf"({_PERSON})_?name$", table.words(name)))
        elif same := next((e for e in entities if _share_values(table, e[0], name)), None):
            same.append(name)
            same.sort(
                key=lambda n: bool(re.search(rf"({_INWARD}|{_RECEIVING})(_|$)", table.words(n)))
            )
        elif len(entities) < _MAX_ENTITIES:
            values = _keys(table, name)
            if len(values) < values.total() or (
                not table.sample.complete and recurs_in_table(name)
            ):
                entities.append([name])
    chosen = [column for roles in entities for column in roles]
    return Parties(entities, [n for n in ranks if n not in (*chosen, *personal)], personal)


def entity_name(table: RoleGuesser, roles: list[str]) -> str:
    return next(filter(None, (_noun(table, name) for name in roles)), "account")


def _rank(table: RoleGuesser, name: str) -> int | None:
    """From 0, for a column that is surely named for a party, to 2. None for any other column."""
    words, kind, values = table.words(name), table.kinds[name], _keys(table, name)
    is_number = kind == "number"
    if kind in ("time", "boolean") or (is_number and not table.sample.numbers(name).whole):
        return None
    if is_protected(table.original_names[name]) or any(v.startswith(("[", "{")) for v in values):
        return None
    has_key = bool(re.search(f"({_KEY})$", words))
    if _ONLY_PARTY_WORDS.fullmatch(words) and re.search(f"{_PARTY}|{_OUTWARD}|{_INWARD}", words):
        coded = not is_number and _mostly(values, re.compile(r"\d").search)
        rank = 0 if re.search(_PARTY, words) or has_key or coded else None
    elif _ENDS_IN_PARTY.search(words) and (has_key or not is_number):
        rank = 1  # Among numbers, "days_since_last_ip" is a measure.
    else:
        rank = 2 if _ANY_KEY.search(words) and not _NO_PARTY.search(words) else None
    return rank if rank is not None and len(values) >= _MIN_LEVELS[rank] else None


def _holds_personal_names(table: RoleGuesser, name: str) -> bool:
    """Many people share a first name, so it is no entity, and no fair feature either."""
    words, values = table.words(name), table.sample.values[name]
    if _PERSONAL_NAME.search(words):
        return _mostly(values, lambda value: value[0].isalpha()) and table.kinds[name] != "boolean"
    is_person = re.search(
        rf"(^|_)({_PERSON}|card_?holder|receiver|recipient)(_?name)?$|^name$", words
    )
    is_varied = len(values) >= _MIN_LEVELS[0]
    return (
        bool(is_person) and is_varied and _mostly(values, lambda v: v.isalpha() and v[0].isupper())
    )


def _share_values(table: RoleGuesser, name: str, other: str) -> bool:
    ours, theirs = _keys(table, name).keys(), _keys(table, other).keys()
    shared = len(ours & theirs)
    if shared < _MIN_SHARED:
        return False
    if _noun(table, name) == _noun(table, other):
        return True
    # Customers and terminals that are each numbered from 1 share values by chance.
    numbers = [int(value) for value in {*ours, *theirs} if value.isdecimal()]
    if len(numbers) < len({*ours, *theirs}) / 2:
        return True
    return shared > 10 * len(ours) * len(theirs) / (max(numbers) - min(numbers) + 1)


def _stem(table: RoleGuesser, name: str) -> str:
    """One for `merchant_id` and `merchant_name`, or `card1` and `card2`; not for equal names."""
    words = table.words(name)
    if sum(table.words(other) == words for other in table.kinds) > 1:
        return name
    return re.sub(rf"_?({_SUFFIX})$|(?<=[a-z])\d+$", "", words)


def _noun(table: RoleGuesser, name: str) -> str:
    """`from_account_id` is an account. Empty for a role alone, such as `sender`."""
    words = _ROLE.sub("", table.words(name)).split("_")
    return "_".join(w for w in words if not re.fullmatch(rf"{_SUFFIX}|\d*", w))


def _keys(table: RoleGuesser, name: str) -> Counter[str]:
    keys = Counter[str]()
    for value, count in table.sample.values[name].items():
        if value.lower() not in NO_ENTITY:
            keys[value.removesuffix(".0")] += count
    return keys


def _mostly(values: Counter[str], matches: Callable[[str], object]) -> bool:
    return (
        sum(count for value, count in values.items() if value and matches(value))
        > 0.8 * values.total()
    )

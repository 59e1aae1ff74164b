"""Finds the columns and functions in a Spark SQL expression, with sqlglot.

Only names and their positions are taken from the tree. SQL is never generated from it.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import ClassVar

from sqlglot import Token, TokenType, exp
from sqlglot.dialects.spark import Spark
from sqlglot.errors import SqlglotError
from sqlglot.parsers.spark import SparkParser

from fraud_spark.config import column_names

_WORD = re.compile(r"`.+`|\w*[^\W\d]\w*", re.DOTALL)
_WITH_KEYWORDS = re.compile("(TRY_)?CAST|EXTRACT|OVERLAY|POSITION|SUBSTR(ING)?|TRIM")
_WITH_UNIT = ("dateadd", "date_add", "datediff", "date_diff", "timestampadd", "timestampdiff")


class _Tokenizer(Spark.Tokenizer):
    COMMANDS: ClassVar = set()  # Or all that follows a first word such as `release` is one token.


class _Parser(SparkParser):
    """Leaves calls as they are written. sqlglot's own nodes rename them and drop arguments."""

    FUNCTIONS: ClassVar = {}
    ARRAY_CONSTRUCTORS: ClassVar = {}
    NO_PAREN_FUNCTIONS: ClassVar = {}
    FUNCTION_PARSERS: ClassVar = {
        n: p for n, p in SparkParser.FUNCTION_PARSERS.items() if _WITH_KEYWORDS.fullmatch(n)
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar = {
        n: SparkParser.NO_PAREN_FUNCTION_PARSERS[n] for n in ("ANY", "CASE")
    }


@dataclass(frozen=True)
class Syntax:
    names: list[Token]
    """What stands for a column, in order. Where the SQL could not be parsed, every word."""
    is_parsed: bool = False
    calls: Sequence[tuple[str, int]] = ()
    """Each function in lower case, with the number of its arguments."""
    has_star: bool = False
    has_subquery: bool = False
    fields: Mapping[int, list[tuple[str, int]]] = field(default_factory=dict)
    """By the start of a name: each `.field` or `['field']` that follows it, and where that ends."""


def parse(sql: str, columns: Collection[str]) -> Syntax:
    try:
        tokens = _Tokenizer("spark").tokenize(sql)
    except SqlglotError:
        return Syntax([])
    if [token.token_type for token in tokens[-2:-1]] == [TokenType.ALIAS]:
        del tokens[-2:]  # Spark allows a closing `AS name`.
    words = [token for token in tokens if _is_word(token, sql)]
    # Spark takes nearly any keyword for a name, as in `from = 'GB'`, and sqlglot does not.
    fields = {t.start: _fields(tokens, at, sql) for at, t in enumerate(tokens) if _is_word(t, sql)}
    ends = {end for path in fields.values() for _, end in path}
    named = {
        word.start
        for word in words
        if fields[word.start] or word.end in ends or column_names.find(word.text, columns)
    }
    tree = _tree(list(_as_identifiers(tokens, named)), sql) or _tree(tokens, sql)
    if tree is None:
        return Syntax(words, fields=fields)
    starts = {c.parts[0].meta.get("start") for c in tree.find_all(exp.Column) if _is_column(c)}
    return Syntax(
        [word for word in words if word.start in starts],
        is_parsed=True,
        calls=[(call.name.lower(), len(call.expressions)) for call in tree.find_all(exp.Anonymous)],
        has_star=bool(tree.find(exp.Star)),
        has_subquery=bool(tree.find(exp.Select, exp.Subquery, exp.Table)),
        fields=fields,
    )


def _fields(tokens: list[Token], at: int, sql: str) -> list[tuple[str, int]]:
    following = tokens[at + 1 : at + 4]
    kinds = [token.token_type for token in following]
    if kinds == [TokenType.L_BRACKET, TokenType.STRING, TokenType.R_BRACKET]:
        return [(following[1].text, following[2].end), *_fields(tokens, at + 3, sql)]
    if len(kinds) > 1 and kinds[0] == TokenType.DOT and _is_word(following[1], sql):
        return [(following[1].text, following[1].end), *_fields(tokens, at + 2, sql)]
    return []


def _is_word(token: Token, sql: str) -> bool:
    written = sql[token.start : token.end + 1]
    is_as_written = written == token.text or token.token_type == TokenType.IDENTIFIER
    return bool(_WORD.fullmatch(written)) and is_as_written and token.token_type != TokenType.NUMBER


def _as_identifiers(tokens: list[Token], starts: Collection[int]) -> Iterator[Token]:
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        is_call = following and following.token_type == TokenType.L_PAREN
        if token.start in starts and token.token_type != TokenType.VAR and not is_call:
            token = copy(token)
            token.token_type = TokenType.IDENTIFIER
        yield token


def _tree(tokens: list[Token], sql: str) -> exp.Expr | None:
    try:
        trees = _Parser(dialect="spark").parse_into(exp.Condition, tokens, sql)
    except (SqlglotError, RecursionError, IndexError):  # The last is for an error with no details.
        return None
    # Spark puts other text in the place of a ${variable}.
    return trees[0] if len(trees) == 1 and trees[0] and not trees[0].find(exp.Parameter) else None


def _is_column(node: exp.Column) -> bool:
    """Not a lambda's variable, nor the unit in `datediff(day, a, b)`."""
    call = node.parent
    takes_unit = isinstance(call, exp.Anonymous) and call.name.lower() in _WITH_UNIT
    if call and takes_unit and len(call.expressions) == 3 and node is call.expressions[0]:
        return False
    scope = node.find_ancestor(exp.Lambda)
    while scope:
        if node.parts[0].name.lower() in (variable.name.lower() for variable in scope.expressions):
            return False
        scope = scope.find_ancestor(exp.Lambda)
    return True

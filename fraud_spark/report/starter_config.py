"""The commented config that `init` prints."""

import re
import textwrap
from collections.abc import Iterator
from math import inf

import yaml

from fraud_spark.data.schema.describe import ColumnSummary, TableDescription

_ROLES = {
    "label": "null means not known yet",
    "positive": "the rarer value is taken to be the bad one",
    "id": "unique in the whole table",
    "time": "orders the split and the history",
    "time_unit": "millisecond, second, hour or day",
    "amount": "the money at stake; also a feature",
    "entities": "history is built for each",
    "types": "in place of the inferred ones",
    "derived": "Spark SQL",
    "exclude": "list what is only known after the outcome",
}
_COMMENT_AT = 36


def starter_config(description: TableDescription) -> str:
    name = _name(description)
    sections = [
        _opening(description),
        [f"name: {_value(name)}", "input:", *_input(description)],
        _columns(description),
        _label_delay(description),
        ["output:", f"  path: {_value(f'out/{name}')}"],
        _summaries(description),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _opening(description: TableDescription) -> Iterator[str]:
    if profile := description.source.profile:
        yield f"# This is the {profile} layout. Its profile sets the roles and cleans the values."
    else:
        yield "# The roles under `columns` are guesses: check them. Other columns are features."
    for doubt in description.doubts:
        yield from (f"# {line}" for line in textwrap.wrap(f"TO SETTLE: {_printable(doubt)}", 96))


def _name(description: TableDescription) -> str:
    """The last part of the path that is no glob, without its extensions."""
    source = description.source
    parts = [part for part in (source.path or "").split("/") if not re.search(r"[*?{]", part)]
    stems = [source.table.split(".")[-1]] if source.table else [p.split(".")[0] for p in parts]
    words = [re.sub(r"\W+", "_", stem).strip("_").lower() for stem in stems]
    return next(filter(None, reversed(words)), "default")


def _input(description: TableDescription) -> Iterator[str]:
    for key, value in description.source.model_dump(exclude_defaults=True).items():
        yield f"  {key}: {_value(value)}"


def _columns(description: TableDescription) -> Iterator[str]:
    roles = description.columns.model_dump(exclude_defaults=True)
    if roles:
        yield "columns:"
        roles.setdefault("exclude", [])
        for key in filter(roles.__contains__, _ROLES):
            yield f"{f'  {key}: {_value(roles[key])}':<{_COMMENT_AT}} # {_ROLES[key]}"


def _label_delay(description: TableDescription) -> Iterator[str]:
    if description.label_delay:
        line = f"label_delay: {description.label_delay}"
        yield f"{line:<{_COMMENT_AT}} # a guess at how long a label takes to arrive"
    elif description.columns.time:
        yield "# How long a label takes to arrive. It sets the embargo before the test rows."
        yield "# label_delay: 1d"


def _summaries(description: TableDescription) -> Iterator[str]:
    extent = "all" if description.complete else "a random"
    yield f"# The columns, from {extent} {description.sampled:,} rows:"
    table = [("column", "kind", "missing", "distinct", "values", "use")]
    table += map(_cells, description.summaries)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        yield "#   " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _cells(column: ColumnSummary) -> tuple[str, str, str, str, str, str]:
    values = ", ".join(column.commonest)
    if column.extent and column.distinct > len(column.commonest):
        values = " to ".join(f"{n:,.0f}" if abs(n) >= 1e4 else f"{n:.6g}" for n in column.extent)
    return (
        _printable(f"{column.name:.40}"),
        column.kind,
        f"{column.missing:.1%}" if column.missing else "-",
        f"{column.distinct:,}",
        _printable(values if len(values) <= 32 else f"{values:.29}..."),
        column.use,
    )


def _value(value: object) -> str:
    """One line of YAML. Only text that could be taken for something else gets quotes."""
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_value(k)}: {_value(v)}' for k, v in value.items())}}}"
    if re.fullmatch(r"[\w/][\w./-]*", str(value)) and yaml.safe_load(str(value)) == value:
        return str(value)
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=inf).strip()


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)

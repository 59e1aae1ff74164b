"""Column names: their cleaned form, and matching whatever the case, spaces or punctuation."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from itertools import chain, count

from fraud_spark.errors import BadInput

MAX_COLUMNS = 5_000
_ROW_INDEX = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__|\.\.\.1")


def normalize(name: str) -> str:
    """Lower-case letters and digits of any script, with one underscore for anything else."""
    folded = unicodedata.normalize("NFKC", name).lower()
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded)
    return "_".join(kept.split())


def find(name: str | None, among: Collection[str]) -> str | None:
    """The cleaned name that `name` stands for: `isFraud` finds `is_fraud`.

    Given each one's original name too, it tells apart columns that had to be numbered.
    """
    wanted = normalize(name or "")
    # A side table's `merchant__lat` may stand beside the input's own `merchant_lat`.
    joined = "__".join(map(normalize, (name or "").split("__", 1)))
    if joined != wanted and joined in among:
        return joined
    if name and name != wanted and isinstance(among, Mapping):
        namesakes = [n for n in among if n.startswith(wanted) and _is_numbered(n, wanted)]
        for spelling in (str, str.lower):
            for other in (wanted, *namesakes) if namesakes else ():
                if spelling(str(among.get(other))) == spelling(name):
                    return other
    if wanted in among:
        return wanted
    matches = [other for other in among if other.replace("_", "") == wanted.replace("_", "")]
    return matches[0] if len(matches) == 1 else None


def original_names(header: Sequence[str], table: str) -> dict[str, str]:
    """Each column's cleaned name and its original one, in order.

    Of columns with one cleaned name, the one that is spelt so keeps it, or else the first.
    """
    check_width(len(header), table)
    header = [name.strip() for name in header]
    cleaned = [normalize(name) or f"unnamed_{position}" for position, name in enumerate(header)]
    taken, seen = set(cleaned), set()
    for at in sorted(
        range(len(header)), key=lambda n: (header[n] != cleaned[n], header[n].lower() != cleaned[n])
    ):
        if cleaned[at] in seen:
            cleaned[at] = numbered(cleaned[at], taken)
            taken.add(cleaned[at])
        seen.add(cleaned[at])
    return dict(zip(cleaned, header, strict=True))


def check_width(columns: int, table: str) -> None:
    if columns > MAX_COLUMNS:
        raise BadInput(
            f"{table} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Export fewer columns."
        )


def numbered(name: str, taken: Container[str]) -> str:
    """The first of `name`, `name_2`, `name_3`, ... that is free."""
    return next(n for n in chain([name], (f"{name}_{k}" for k in count(2))) if n not in taken)


def was_numbered(name: str, original_name: str) -> bool:
    return _is_numbered(name, normalize(original_name))


def _is_numbered(name: str, plain: str) -> bool:
    stem, _, number = name.rpartition("_")
    return stem == plain and number.isdigit()


def renamings_by_original(present: Mapping[str, str], known: Mapping[str, str]) -> dict[str, str]:
    """Numbers depend on what else a table holds. These give each column its known name again."""
    here, there = Counter(present.values()), Counter(known.values())
    named = {original: name for name, original in known.items() if there[original] == 1}
    new = {
        name: named[original]
        for name, original in present.items()
        if here[original] == 1 and named.get(original, name) != name
        if was_numbered(name, original) or was_numbered(named[original], original)
    }
    for displaced in [name for name in new.values() if name in present and name not in new]:
        new[displaced] = numbered(displaced, {*present, *known, *new.values()})
    return new


def renamings(present: Iterable[str], wanted: Collection[str]) -> dict[str, str]:
    """The present names that are another spelling of a wanted one, each with that name."""
    have = set(present)
    others = have.difference(wanted)
    return {match: name for name in wanted if name not in have and (match := find(name, others))}


def is_row_index(original_name: str) -> bool:
    """Whether this is the row number that pandas, Dask or R writes beside a table."""
    return bool(_ROW_INDEX.fullmatch(original_name))

"""Column names: their cleaned form, and matching whatever the case, spaces or punctuation."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from fraud_spark.errors import BadInput

MAX_COLUMNS = 5_000
_ROW_INDEX = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__|\.\.\.1")


def normalize(name: str) -> str:
    """Lower-case letters and digits of any script, with one underscore for anything else."""
    folded = unicodedata.normalize("NFKC", name).lower()
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded)
    return "_".join(kept.split())


def find(name: str | None, among: Collection[str]) -> str | None:
    """The cleaned name that `name` stands for: `isFraud` finds `is_fraud`."""
    wanted = normalize(name or "")
    # A side table's `merchant__lat` may stand beside the input's own `merchant_lat`.
    for spelling in ("__".join(map(normalize, (name or "").split("__", 1))), wanted):
        if spelling in among:
            return spelling
    matches = [other for other in among if other.replace("_", "") == wanted.replace("_", "")]
    return matches[0] if len(matches) == 1 else None


def original_names(header: Sequence[str], table: str) -> dict[str, str]:
    """Each column's cleaned name and its original one, in order."""
    if len(header) > MAX_COLUMNS:
        raise BadInput(
            f"{table} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Export fewer columns."
        )
    names: dict[str, str] = {}
    for position, name in enumerate(header):
        clean = normalize(name) or f"unnamed_{position}"
        if clean in names:
            raise BadInput(
                f'{table} has the columns "{names[clean]}" and "{name}", which are the same '
                "name once case and punctuation are ignored. Rename one of them."
            )
        names[clean] = name.strip()
    return names


def renamings(present: Iterable[str], wanted: Collection[str]) -> dict[str, str]:
    """The present names that are another spelling of a wanted one, each with that name."""
    have = set(present)
    others = have.difference(wanted)
    return {match: name for name in wanted if name not in have and (match := find(name, others))}


def is_row_index(original_name: str) -> bool:
    """Whether this is the row number that pandas, Dask or R writes beside a table."""
    return bool(_ROW_INDEX.fullmatch(original_name))

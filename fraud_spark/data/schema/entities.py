"""Turns `columns.entities` into columns. A key of several columns becomes one derived column."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import types as T

from fraud_spark.config import column_names
from fraud_spark.config.input import ColumnsConfig, ColumnType
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.na_values import NO_ENTITY
from fraud_spark.errors import BadInput


@dataclass(frozen=True)
class EntityColumns:
    names: list[str]
    same: list[list[str]]
    """The groups of `names` that are roles of one entity."""
    keys: dict[str, list[str]]
    """Those of `names` that join several columns, each with its parts."""

    @property
    def parts(self) -> list[str]:
        return list(dict.fromkeys(part for parts in self.keys.values() for part in parts))


def resolve_entities(
    columns: ColumnsConfig, resolve: Callable[[str], str], taken: Collection[str]
) -> EntityColumns:
    """`resolve` gives a column's cleaned name, and a joined key gets none of those `taken`."""
    named: dict[tuple[str, ...], str] = {}
    same: list[list[str]] = []
    for roles in columns.entity_roles:
        keys = [tuple(map(resolve, role)) for role in roles]
        for key in keys:
            if key not in named:
                plain = column_names.normalize("_".join(key))
                joined = column_names.numbered(plain, {*taken, *named.values()})
                named[key] = joined if len(key) > 1 else key[0]
        if len(keys) > 1:
            same.append([named[key] for key in keys])
    listed = [name for group in same for name in group]
    if repeated := next((name for name in listed if listed.count(name) > 1), None):
        raise BadInput(
            f'columns.entities has "{repeated}" as a role twice. List all the roles of one entity '
            "together, each once."
        )
    joined_keys = {name: list(key) for key, name in named.items() if len(key) > 1}
    return EntityColumns(list(named.values()), same, joined_keys)


def key_sql(parts: Sequence[str], computed: Mapping[str, ColumnType]) -> str:
    """Missing if any part is. The parts are percent-encoded, so ("a|", "b") is not ("a", "|b")."""
    texts = (_as_text(part, computed.get(part)) for part in parts)
    return " || '|' || ".join(f"replace(replace({t}, '%', '%25'), '|', '%7C')" for t in texts)


def _as_text(name: str, computed_kind: ColumnType | None) -> str:
    """A stored part is read as text. The type of a computed one follows that of its inputs."""
    column = sql.quoted(name)
    if computed_kind is None:
        return column
    if computed_kind == "number":
        return sql.as_text(f"CAST({column} AS DECIMAL(38, 10))", T.DecimalType())
    return sql.entity(f"trim(string({column}))", set(NO_ENTITY) - {"na"})

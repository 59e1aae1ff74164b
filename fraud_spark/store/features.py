"""The `features` table. All its rows have the same columns, so a null is always a missing value."""

from collections.abc import Collection
from datetime import date

from pyspark.sql import DataFrame

from fraud_spark.errors import BadInput
from fraud_spark.store.tables import DeltaTable, condition

SOURCE, DATE = "_source", "_date"
_NAMED = 3


def replace_days(table: DeltaTable, rows: DataFrame, source: str, days: Collection[date]) -> None:
    """In one commit. Other columns than the stored ones must replace every stored row."""
    key: dict = {SOURCE: source, DATE: days}
    with table.locked():
        if not table.exists():
            table.append(rows)
            return
        stored = table.read()
        if not (change := _column_changes(dict(stored.dtypes), dict(rows.dtypes))):
            table.replace(rows, key)
        elif staying := stored.where(f"NOT ({condition(key)})").count():
            raise BadInput(
                f"The features have changed ({change}), and {table.path} holds {staying:,} rows "
                "of other days or sources with the old ones. Select those days too, or pass "
                "--overwrite to drop them. Nothing was written."
            )
        else:
            table.overwrite(rows)


def _column_changes(old: dict[str, str], new: dict[str, str]) -> str:
    changes = {
        "new": [name for name in new if name not in old],
        "gone": [name for name in old if name not in new],
        "of another type": [name for name in new if old.get(name, new[name]) != new[name]],
    }
    return "; ".join(
        f"{change}: {', '.join(names[:_NAMED])}{' and more' * (len(names) > _NAMED)}"
        for change, names in changes.items()
        if names
    )

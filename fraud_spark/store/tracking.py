"""The `drift` and `bands` tables, which follow a model version period by period."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields
from typing import Any

from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.runtime.frames import local_frame
from fraud_spark.store.warehouse import Warehouse

_KEY = dict.fromkeys(("model_version", "model", "source", "period"), "string")
_TYPES: dict[Any, str] = {str: "string", int: "long"}


def write_by_period(
    warehouse: Warehouse,
    table: str,
    bundle: Bundle,
    source: str,
    by_period: Mapping[str, Sequence[Any]],
) -> None:
    """`by_period` holds dataclasses, whose fields are the table's columns after its key."""
    items = [(period, item) for period, its_items in by_period.items() for item in its_items]
    if not items:
        return
    types = _KEY | {field.name: _TYPES.get(field.type, "double") for field in fields(items[0][1])}
    cells = [
        (bundle.version, bundle.model, source, period, *astuple(item)) for period, item in items
    ]
    rows = local_frame(warehouse.root.spark, cells, types)
    key = {"model_version": [bundle.version], "source": [source], "period": list(by_period)}
    warehouse.table(table).replace(rows, key)

"""Adds history to a DataFrame: one shuffle and sort for each entity column and each pair."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, FloatType, StructField, StructType

from fraud_spark import names
from fraud_spark.features.history.entity_pass import WANTED, EntityPass, entity_passes
from fraud_spark.inference.bundle.history_plan import HistoryPlan

_CALENDAR = {"time__hour": F.hour, "time__weekday": F.weekday}
_MAX_CARRIED_COLUMNS = 16
"""Up to this many other columns travel through every pass. More are cheaper to join on after."""


def add_history(rows: DataFrame, plan: HistoryPlan, wanted: Column) -> DataFrame:
    """The wanted rows with the plan's features, NaN where undefined. Other rows are context."""
    if plan.entity_features:
        selected = _with_entity_features(rows, plan, wanted)
    else:
        selected = rows.where(wanted)
    calendar = {name: _CALENDAR[name](names.TIME).cast("float") for name in plan.calendar_features}
    return selected.withColumns(calendar).select(*rows.columns, *plan.features)


def _with_entity_features(rows: DataFrame, plan: HistoryPlan, wanted: Column) -> DataFrame:
    passes = entity_passes(plan)
    entities = dict.fromkeys(entity for entity_pass in passes for entity in entity_pass.entities)
    read = [names.ID, names.TIME, names.AMOUNT, names.FRAUD_AT, names.GOOD_AT, *entities]
    others = [column for column in rows.columns if column not in read]
    marked = rows.withColumn(WANTED, F.coalesce(wanted, F.lit(False)))
    if len(others) <= _MAX_CARRIED_COLUMNS:
        carried = (F.when(F.col(WANTED), F.col(column)).alias(column) for column in others)
        return _run_passes(marked.select(*read, WANTED, *carried), passes)
    features = _run_passes(marked.select(*read, WANTED), passes).drop(*read[1:])
    return rows.where(wanted).join(features, names.ID, "inner")


def _run_passes(rows: DataFrame, passes: list[EntityPass]) -> DataFrame:
    kept = [field for field in rows.schema if field.name != WANTED]
    for entity_pass in passes[:-1]:
        schema = StructType([*rows.schema, StructField(_packed_column(entity_pass), BinaryType())])
        rows = _sort_by_entity(rows, entity_pass).mapInArrow(partial(_pack, entity_pass), schema)
    added = [StructField(f.name, FloatType()) for each in passes for f in each.features]
    rows, schema = _sort_by_entity(rows, passes[-1]), StructType(kept + added)
    return rows.mapInArrow(partial(_unpack, passes, schema.names), schema)


def _sort_by_entity(rows: DataFrame, entity_pass: EntityPass) -> DataFrame:
    """Rows with no entity have no history to be near, so they spread out by id."""
    spread = (F.coalesce(entity, names.ID) for entity in entity_pass.entities)
    return rows.repartition(*spread).sortWithinPartitions(*entity_pass.entities, names.TIME)


def _packed_column(entity_pass: EntityPass) -> str:
    return "__".join(("_history", *entity_pass.entities))


def _pack(entity_pass: EntityPass, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Spark moves one binary cell much faster than many floats, and context rows leave it empty."""
    for rows, values in entity_pass.run(batches):
        offsets = np.append(0, rows[WANTED].to_numpy().cumsum()) * len(values) * values.itemsize
        buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(values.T.tobytes())]
        cells = pa.Array.from_buffers(pa.binary(), len(rows), buffers)
        yield from rows.append_column(_packed_column(entity_pass), cells).to_batches()


def _unpack(
    passes: list[EntityPass], columns: list[str], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for rows, last in passes[-1].run(batches):
        if last.size:
            rows = rows.filter(rows[WANTED])
            packed = [_unpack_cells(rows[_packed_column(p)], len(p.features)) for p in passes[:-1]]
            features = [line for values in (*packed, last) for line in values]
            kept = rows.select(columns[: -len(features)]).columns
            yield from pa.table(kept + features, names=columns).to_batches()


def _unpack_cells(packed: pa.ChunkedArray, features: int) -> np.ndarray:
    cells = packed.combine_chunks().cast(pa.binary(4 * features))
    values = np.frombuffer(cells.buffers()[1], np.float32, len(cells) * features)
    return values.reshape(-1, features).T.copy()

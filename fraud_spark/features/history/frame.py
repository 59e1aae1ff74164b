"""Adds history to a DataFrame, by running the engine's passes with a shuffle between each two."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import FloatType, StructField, StructType

from fraud_spark import names
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.features.history import cells, projection
from fraud_spark.features.history.census import Census
from fraud_spark.features.history.engine import ROW_HASH, Engine
from fraud_spark.features.history.wanted import WantedRows
from fraud_spark.inference.bundle.history_plan import HistoryPlan
from fraud_spark.runtime.accumulators import TaskResults

_CALENDAR = {"time__hour": "hour", "time__weekday": "weekday"}
_OF_ROW = {
    "days_since": f"(double({names.TIME}) - double(timestamp({{0}}))) / 86400",
    # Tenths too, which show that an amount was converted from another currency.
    "cents": "pmod(rint(abs(double({0})) * 1000), 1000) / 10",
    # As many bits as single precision holds.
    "key": "IF({0} IS NULL, NULL, xxhash64(string({0})) & 16777215)",
}
_WANTED = "_wanted"

Batches = Iterable[pa.RecordBatch]


def add_history(
    rows: DataFrame,
    plan: HistoryPlan,
    wanted: Column,
    events: Mapping[str, DataFrame] | None = None,
    census: TaskResults[Census] | None = None,
) -> DataFrame:
    """The wanted rows with the plan's features, NaN where undefined. Other rows are context.

    `events` has each events table that the plan reads: `_time`, and its columns by their cleaned
    names, with the input's names for its keys. `census` is filled when the result is computed.
    """
    selected = rows.where(wanted)
    if plan.entity_features:
        selected = _with_entity_features(rows, plan, wanted, events or {}, census)
    calendar = {n: f"float({_CALENDAR[n]}({names.TIME})) AS {n}" for n in plan.calendar_features}
    computed = calendar | {
        f.name: f"float({_OF_ROW[f.statistic].format(quoted(f.column))}) AS {quoted(f.name)}"
        for f in plan.row_features
    }
    return selected.selectExpr(*(computed.get(n, quoted(n)) for n in rows.columns + plan.features))


def _with_entity_features(
    rows: DataFrame,
    plan: HistoryPlan,
    wanted: Column,
    events: Mapping[str, DataFrame],
    census: TaskResults[Census] | None,
) -> DataFrame:
    selected = rows.where(wanted)
    engine = Engine(plan, WantedRows.of(projection.of_wanted(selected, plan)))
    marked = rows.withColumn(_WANTED, F.coalesce(wanted, F.lit(False)))
    inputs = projection.of_input(marked, _WANTED, plan, all_ids=census is not None)
    scatter = _counted(partial(engine.scatter, None), census, "scatter")
    scattered = [inputs.mapInArrow(scatter, cells.SCHEMA)]
    for table in plan.tables:
        inputs = projection.of_events(events[table], table, plan)
        scattered.append(inputs.mapInArrow(partial(engine.scatter, table), cells.SCHEMA))
    gather = _counted(engine.gather, census, "gather")
    features = _grouped(reduce(DataFrame.union, scattered)).mapInArrow(gather, cells.SCHEMA)

    row = projection.row_hash(rows)
    bucket = f"int(shiftright({row}, {cells.BUCKET_SHIFT}) & {engine.buckets - 1})"
    keys = projection.key_hashes(selected, plan) | {
        ROW_HASH: row,
        cells.GROUP: bucket,
    }
    own = selected.selectExpr("*", *(f"{sql} AS {quoted(name)}" for name, sql in keys.items()))
    both = _grouped(own.unionByName(features, allowMissingColumns=True))
    added = [StructField(f.name, FloatType()) for each in engine.passes for f in each.features]
    return both.mapInArrow(partial(engine.attach, rows.columns), StructType([*rows.schema, *added]))


def _grouped(rows: DataFrame) -> DataFrame:
    return rows.repartition(cells.GROUP).sortWithinPartitions(cells.GROUP, cells.STREAM)


def _counted(
    task: Callable[[Batches, Census | None], Iterator[pa.RecordBatch]],
    results: TaskResults[Census] | None,
    stage: str,
) -> Callable[[Batches], Iterator[pa.RecordBatch]]:
    def run(batches: Batches) -> Iterator[pa.RecordBatch]:
        census = Census()
        yield from task(batches, census if results else None)
        if results:
            results.put(stage, census)

    return run

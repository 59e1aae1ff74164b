"""The `lift` and `metrics` tables."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial

from pyspark.sql import DataFrame, SparkSession

from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.metrics.lift import LiftRow
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.runtime.frames import local_frame
from fraud_spark.runtime.threads import run_parallel
from fraud_spark.store.tables import Key
from fraud_spark.store.warehouse import Warehouse

KEY = ("model_version", "model", "source", "split", "period", "segment")
_KEY_SCHEMA = dict.fromkeys(KEY, "string")
_LIFT = _KEY_SCHEMA | {f.name: "int" if f.type is int else "double" for f in fields(LiftRow)}
_METRICS = _KEY_SCHEMA | {
    "metric": "string",
    **dict.fromkeys(("value", "low", "high"), "double"),
    "note": "string",
}


def lift_rows(spark: SparkSession, figures: Sequence[Evaluation]) -> DataFrame:
    rows = [(*key_of(found), *vars(row).values()) for found in figures for row in found.lift]
    return local_frame(spark, rows, _LIFT)


def metric_rows(spark: SparkSession, figures: Sequence[Evaluation]) -> DataFrame:
    rows = [
        (*key_of(found), name, *vars(metric).values())
        for found in figures
        for name, metric in _named(found).items()
    ]
    return local_frame(spark, rows, _METRICS)


def write_metrics(
    warehouse: Warehouse, figures: Sequence[Evaluation], replaces: Key | None
) -> None:
    spark = warehouse.root.spark
    tables = {"lift": lift_rows(spark, figures), "metrics": metric_rows(spark, figures)}
    run_parallel(
        [partial(warehouse.table(name).replace, rows, replaces) for name, rows in tables.items()]
    )


def key_of(found: Evaluation) -> list[str]:
    return [found.key.get(column, ALL) for column in KEY]


def _named(found: Evaluation) -> dict[str, Metric]:
    return found.metrics | {
        f"{name}@{cutoff:.2f}": metric
        for cutoff, metrics in found.cutoffs.items()
        for name, metric in metrics.items()
    }

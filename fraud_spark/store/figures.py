"""The `lift` and `metrics` tables."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial

from pyspark.sql import DataFrame, SparkSession

from fraud_spark import session
from fraud_spark.evaluation.assess import Assessment
from fraud_spark.evaluation.lift import LiftRow
from fraud_spark.evaluation.metrics import Metric
from fraud_spark.evaluation.slices import ALL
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


def lift_rows(spark: SparkSession, figures: Sequence[Assessment]) -> DataFrame:
    rows = [(*key_of(found), *vars(row).values()) for found in figures for row in found.lift]
    return session.small_frame(spark, rows, _LIFT)


def metric_rows(spark: SparkSession, figures: Sequence[Assessment]) -> DataFrame:
    rows = [
        (*key_of(found), name, *vars(metric).values())
        for found in figures
        for name, metric in _named(found).items()
    ]
    return session.small_frame(spark, rows, _METRICS)


def write_figures(
    warehouse: Warehouse, figures: Sequence[Assessment], replaces: Key | None
) -> None:
    spark = warehouse.root.spark
    tables = {"lift": lift_rows(spark, figures), "metrics": metric_rows(spark, figures)}
    session.side_by_side(
        [partial(warehouse.table(name).replace, rows, replaces) for name, rows in tables.items()]
    )


def key_of(found: Assessment) -> list[str]:
    return [found.key.get(column, ALL) for column in KEY]


def _named(found: Assessment) -> dict[str, Metric]:
    return found.metrics | {
        f"{name}@{cutoff:.2f}": metric
        for cutoff, metrics in found.cutoffs.items()
        for name, metric in metrics.items()
    }

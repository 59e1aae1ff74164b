"""The `lift` and `metrics` tables."""

from collections.abc import Mapping, Sequence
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


def lift_rows(spark: SparkSession, evaluations: Sequence[Evaluation]) -> DataFrame:
    rows = [(*_key_of(e), *vars(row).values()) for e in evaluations for row in e.lift]
    return local_frame(spark, rows, _LIFT)


def metric_rows(spark: SparkSession, evaluations: Sequence[Evaluation]) -> DataFrame:
    rows = [
        (*_key_of(evaluation), name, *vars(metric).values())
        for evaluation in evaluations
        for name, metric in _all_metrics(evaluation).items()
    ]
    return local_frame(spark, rows, _METRICS)


def write_metrics(
    warehouse: Warehouse, evaluations: Sequence[Evaluation], replaces: Key | None
) -> None:
    spark = warehouse.root.spark
    tables = {"lift": lift_rows(spark, evaluations), "metrics": metric_rows(spark, evaluations)}
    run_parallel(
        [partial(warehouse.table(name).replace, rows, replaces) for name, rows in tables.items()]
    )


def write_period_metrics(
    warehouse: Warehouse, key: dict[str, str], by_period: Mapping[str, Mapping[str, Metric]]
) -> None:
    """For metrics that come with no lift table. They replace those of this key and period."""
    rows = [
        (*((key | {"period": period}).get(c, ALL) for c in KEY), name, *vars(metric).values())
        for period, metrics in by_period.items()
        for name, metric in metrics.items()
    ]
    frame = local_frame(warehouse.root.spark, rows, _METRICS)
    warehouse.table("metrics").replace(frame, {**key, "period": list(by_period)})


def _key_of(evaluation: Evaluation) -> list[str]:
    return [evaluation.key.get(column, ALL) for column in KEY]


def _all_metrics(evaluation: Evaluation) -> dict[str, Metric]:
    return evaluation.metrics | {
        f"{name}@{cutoff:.2f}": metric
        for cutoff, metrics in evaluation.cutoffs.items()
        for name, metric in metrics.items()
    }

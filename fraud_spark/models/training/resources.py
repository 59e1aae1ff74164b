"""What the cluster can give a fit: workers that start together, GPUs and memory."""

import time
from collections.abc import Sequence

from pyspark.sql import SparkSession

from fraud_spark.data.splitting.split import Split
from fraud_spark.errors import BadInput
from fraud_spark.models.training.specs import ModelSpec
from fraud_spark.runtime import synapseml
from fraud_spark.runtime.cluster import (
    cluster_settings,
    heap_bytes,
    is_local,
    is_local_master,
    task_slots,
)

ROWS_PER_WORKER = 250_000
"""Below this, a worker's share of the rows costs less than keeping in step with the others."""
WAIT_FOR_EXECUTORS_SECONDS = 60
BYTES_PER_CELL = 32
"""A fit's peak for each value: the blocks, their joined copy and XGBoost's bins, or Spark ML's
vectors and their cache, with room for missing indicators and one-hot columns."""


def workers_for(spark: SparkSession, rows: int, given: int | None) -> int:
    return given or max(1, min(task_slots(spark), rows // ROWS_PER_WORKER))


def rows_that_fit(spark: SparkSession, columns: int) -> int:
    """By the executors' heaps. XGBoost works outside them, and is assumed to have as much again."""
    return heap_bytes(spark) // (BYTES_PER_CELL * max(columns, 10))


def sorts_all_rows(split: Split, most_rows: int | None) -> bool:
    """Whether the rows are put in order once, in a partition per worker. Where they outnumber the
    samples of all the fits, it is cheaper to sort each sample alone."""
    fits = len(split.folds.sizes) + 1 if split.out_of_fold else 1
    return most_rows is None or split.train.rows <= fits * most_rows


def check_cluster(spark: SparkSession, specs: Sequence[ModelSpec], workers: int | None) -> None:
    """A barrier stage that cannot start looks like a hang, so say why before any work is done."""
    local = is_local(spark)
    for spec in specs:
        if spec.learner.needs_synapseml(local):
            synapseml.require(spark, spec.name)
        if spec.learner.uses_gpu:
            _check_gpus(spark, spec.name, workers)
    if not any(spec.learner.uses_barrier for spec in specs):
        return
    dynamic = cluster_settings(spark).get("spark.dynamicAllocation.enabled", "false")
    if str(dynamic).lower() == "true" and not local:
        raise BadInput(
            "XGBoost and LightGBM need all their workers at once, which dynamic allocation cannot "
            "promise. Submit with --conf spark.dynamicAllocation.enabled=false."
        )
    deadline = time.monotonic() + (0 if local else WAIT_FOR_EXECUTORS_SECONDS)
    while workers and (slots := task_slots(spark)) < workers:
        if time.monotonic() >= deadline:
            raise BadInput(
                f"`workers` is {workers}, but the cluster runs only {slots} tasks at once. Lower "
                "`workers`, or raise spark.executor.instances or spark.cores.max."
            )
        time.sleep(1)


def _check_gpus(spark: SparkSession, model: str, workers: int | None) -> None:
    if problem := gpu_problem(cluster_settings(spark), workers):
        raise BadInput(f'Model "{model}" has device: cuda, but {problem}')


def gpu_problem(settings: dict[str, str], workers: int | None) -> str | None:
    """The workers of one fit cannot share a GPU."""
    if is_local_master(settings.get("spark.master")):
        problem = "local mode gives all its tasks the same GPU. Set `workers: 1`."
        return None if workers == 1 else problem
    if "spark.executor.resource.gpu.amount" not in settings:
        return (
            "the executors have no GPUs. Submit with --conf spark.executor.resource.gpu.amount=1."
        )
    if float(settings.get("spark.task.resource.gpu.amount", 0)) < 1:
        return (
            "each task needs a GPU of its own. Submit with --conf spark.task.resource.gpu.amount=1."
        )
    return None

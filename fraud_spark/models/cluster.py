"""How many workers a fit gets, and whether the cluster can start them all at once."""

import time
from collections.abc import Sequence

from pyspark.sql import SparkSession

from fraud_spark import session
from fraud_spark.errors import BadInput
from fraud_spark.models.kinds import Recipe

ROWS_PER_WORKER = 250_000
"""Below this, a worker's share of the rows costs less than keeping in step with the others."""
WAIT_FOR_EXECUTORS_SECONDS = 60


def workers_for(spark: SparkSession, rows: int, given: int | None) -> int:
    return given or max(1, min(session.slots(spark), rows // ROWS_PER_WORKER))


def check_cluster(spark: SparkSession, recipes: Sequence[Recipe], workers: int | None) -> None:
    """A barrier stage that cannot start looks like a hang, so say why before any work is done."""
    if not any(recipe.learner.uses_barrier for recipe in recipes):
        return
    local = session.is_local(spark.sparkContext.master)
    dynamic = spark.sparkContext.getConf().get("spark.dynamicAllocation.enabled", "false")
    if str(dynamic).lower() == "true" and not local:
        raise BadInput(
            "XGBoost needs all its workers at once, which dynamic allocation cannot promise. "
            "Submit with --conf spark.dynamicAllocation.enabled=false."
        )
    deadline = time.monotonic() + (0 if local else WAIT_FOR_EXECUTORS_SECONDS)
    while workers and (slots := session.slots(spark)) < workers:
        if time.monotonic() >= deadline:
            raise BadInput(
                f"`workers` is {workers}, but the cluster runs only {slots} tasks at once. Lower "
                "`workers`, or raise spark.executor.instances or spark.cores.max."
            )
        time.sleep(1)

"""On one machine a booster is fitted in one task, with a thread for each worker.

The workers of XGBoost and of LightGBM meet through sockets that listen on every interface, with
no authentication. Threads need none.
"""

from pyspark.sql import SparkSession

from fraud_spark import session
from fraud_spark.features.blocks import Blocks
from fraud_spark.models.base import Training


def is_local(training: Training) -> bool:
    return session.is_local(training.rows.sparkSession.sparkContext.master)


def task_threads(spark: SparkSession) -> int:
    return int(spark.sparkContext.getConf().get("spark.task.cpus") or 1)


def gathered(blocks: Blocks, training: Training) -> Blocks:
    """In one partition. The workers still prepare their own rows, side by side."""
    if training.workers > 1 and not training.reused:
        blocks = blocks.packed()
    return Blocks(blocks.frame.coalesce(1), blocks.width, blocks.read)

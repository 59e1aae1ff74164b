"""What the running cluster is, and has."""

from typing import Any

from pyspark import TaskContext
from pyspark.sql import SparkSession


def is_local_master(master: str | None) -> bool:
    return (master or "local").split("[")[0] == "local"


def is_local(spark: SparkSession) -> bool:
    return is_local_master(spark.sparkContext.master)


def cluster_settings(spark: SparkSession) -> dict[str, str]:
    """Those that Spark was started with."""
    return dict(spark.sparkContext.getConf().getAll())


def user(spark: SparkSession) -> str:
    return spark.sparkContext.sparkUser()


def default_parallelism(spark: SparkSession) -> int:
    return spark.sparkContext.defaultParallelism


def task_threads(spark: SparkSession) -> int:
    return int(spark.sparkContext.getConf().get("spark.task.cpus") or 1)


def task_slots(spark: SparkSession) -> int:
    """How many tasks can run at once."""
    context = spark.sparkContext._jsc.sc()
    profile = context.resourceProfileManager().defaultResourceProfile()
    return max(1, context.maxNumConcurrentTasks(profile))


def heap_bytes(spark: SparkSession) -> int:
    """Of all the executors together."""
    context: Any = spark.sparkContext
    if is_local(spark):
        return context._jvm.Runtime.getRuntime().maxMemory()
    megabytes = context._jvm.org.apache.spark.util.Utils.memoryStringToMb
    executors = max(1, len(context._jsc.sc().statusTracker().getExecutorInfos()) - 1)
    return executors * megabytes(context.getConf().get("spark.executor.memory", "1g")) * 2**20


def task_progress(spark: SparkSession) -> tuple[int, int]:
    """How many tasks of the running stages are done, and how many they have."""
    tracker = spark.sparkContext.statusTracker()
    stages = [*filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds()))]
    return sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages)


def this_task() -> tuple[int, str]:
    """Inside a task: its partition, and the address of its GPU."""
    task = TaskContext.get()
    gpus = task.resources().get("gpu") if task else None
    return task.partitionId() if task else 0, gpus.addresses[0] if gpus else "0"

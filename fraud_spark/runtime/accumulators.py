"""Small results that tasks hand to the driver beside their rows."""

from typing import Generic, TypeVar

from pyspark import AccumulatorParam, TaskContext
from pyspark.sql import SparkSession

_Result = TypeVar("_Result")


class _Latest(AccumulatorParam[dict]):
    def zero(self, value: dict) -> dict:
        return {}

    def addInPlace(self, value1: dict, value2: dict) -> dict:
        value1.update(value2)
        return value1


class TaskResults(Generic[_Result]):
    """One for each stage and partition, so a task that runs twice is not counted twice."""

    def __init__(self, spark: SparkSession):
        self._accumulator = spark.sparkContext.accumulator({}, _Latest())

    def put(self, stage: str, result: _Result) -> None:
        task = TaskContext.get()
        self._accumulator.add({(stage, task and task.partitionId()): result})

    def values(self) -> list[_Result]:
        return list(self._accumulator.value.values())

"""Reaches SynapseML's estimators in the JVM.

Its Python package is not needed, and would patch Spark's model loader for the whole process.
"""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from fraud_spark.errors import BadInput
from fraud_spark.runtime import jars

_PACKAGE = "com.microsoft.azure.synapse.ml"


def require(spark: SparkSession, model: str) -> None:
    if not spark.sparkContext._jvm.org.apache.spark.util.Utils.classIsLoadable(  # type: ignore[union-attr]
        f"{_PACKAGE}.lightgbm.LightGBMClassifier"
    ):
        raise BadInput(
            f'Model "{model}" needs SynapseML, and this Spark was started without it. Start it '
            f"with --packages {':'.join(jars.SYNAPSEML)}."
        )


def fitted(name: str, rows: DataFrame, settings: Mapping[str, Any]) -> Any:
    """The JVM's model. Each fit gets a fresh estimator, because one keeps state from its last."""
    estimator = getattr(rows.sparkSession.sparkContext._jvm, f"{_PACKAGE}.{name}")()
    for setting, value in settings.items():
        getattr(estimator, f"set{setting[0].upper()}{setting[1:]}")(value)
    return estimator.fit(rows._jdf)

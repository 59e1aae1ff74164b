"""`init`: a commented config for a table."""

from fraud_spark.config.input import InputConfig
from fraud_spark.data.schema.describe import describe_table
from fraud_spark.report.starter_config import starter_config
from fraud_spark.runtime.session import get_session, is_small, job_settings


def init(source: InputConfig, label: str | None) -> str:
    spark = get_session(small=is_small(source.path))
    with job_settings(spark, "UTC"):
        return starter_config(describe_table(spark, source, label))

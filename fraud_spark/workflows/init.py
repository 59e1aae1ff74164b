"""`init`: a commented config for a table."""

from fraud_spark import session
from fraud_spark.config.table import Input
from fraud_spark.data.survey import survey
from fraud_spark.report.starter import starter_config


def init(source: Input, label: str | None) -> str:
    spark = session.start(small=session.is_small(source.path))
    with session.job_settings(spark, "UTC"):
        return starter_config(survey(spark, source, label))

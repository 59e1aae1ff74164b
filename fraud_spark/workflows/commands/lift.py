"""`lift`: the lift table and metrics of anyone's scores."""

from dataclasses import replace

from fraud_spark.config.input import SourceConfig
from fraud_spark.errors import naming
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.session import get_session, is_small, job_settings
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.metrics import write_metrics
from fraud_spark.store.warehouse import Warehouse
from fraud_spark.workflows.stages.external_scores import ScoreColumns, evaluate_external

EXTERNAL = "external"


def lift(data: SourceConfig, columns: ScoreColumns, quantiles: int, output: str) -> None:
    spark, terminal = get_session(small=is_small(data.path)), Terminal()
    source, score = data.table or StoragePath(spark, str(data.path)).name, columns.score
    key = {"model_version": EXTERNAL, "model": score, "source": source, "split": "production"}
    with job_settings(spark, "UTC"), terminal.progress("Measuring", str):
        with naming("columns.positive", "--positive"), naming("columns.negative", "--negative"):
            evaluation, unknown = evaluate_external(spark, data, columns, quantiles)
        write_metrics(Warehouse(StoragePath(spark, output)), [replace(evaluation, key=key)], key)
    if unknown:
        terminal.say(f"{unknown:,} rows have no label yet and are left out.")
    terminal.lift(f"Lift of {score}", evaluation)
    terminal.say(f"Wrote lift and metrics under {output}.")

"""`lift`: the lift table and metrics of anyone's scores."""

from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.config.table import Source
from fraud_spark.data.columns import read_columns
from fraud_spark.errors import BadInput, naming
from fraud_spark.evaluation.assess import Assessment, assess
from fraud_spark.names import AMOUNT, LABEL, SCORE
from fraud_spark.report.terminal import Terminal
from fraud_spark.store.figures import write_figures
from fraud_spark.store.files import Place
from fraud_spark.store.warehouse import Warehouse

EXTERNAL = "external"


def lift(
    terminal: Terminal,
    data: Source,
    output: str,
    label: str,
    score: str,
    *,
    amount: str | None,
    positive: str | None,
    quantiles: int,
) -> None:
    spark = session.start(small=session.is_small(data.path))
    source = data.table or Place(spark, str(data.path)).name
    key = {"model_version": EXTERNAL, "model": score, "source": source, "split": "production"}
    with session.job_settings(spark, "UTC"), terminal.progress("Measuring", str):
        with naming("columns.positive", "--positive"):
            found, unknown = measure(
                spark, data, label, score, amount=amount, positive=positive, quantiles=quantiles
            )
        write_figures(Warehouse(Place(spark, output)), [replace(found, key=key)], key)
    if unknown:
        terminal.say(f"{unknown:,} rows have no label yet and are left out.")
    terminal.lift(f"Lift of {score}", found)
    terminal.say(f"Wrote lift and metrics under {output}.")


def measure(
    spark: SparkSession,
    data: Source | DataFrame,
    label: str,
    score: str,
    *,
    amount: str | None,
    positive: str | None,
    quantiles: int,
) -> tuple[Assessment, int]:
    """The figures, and the number of rows whose label is unknown."""
    if label == score:
        raise BadInput(f'"{label}" cannot be both the label and the score.')
    source, origin = (Source(), data) if isinstance(data, DataFrame) else (data, None)
    rows = read_columns(
        spark,
        source,
        {label: "label", score: "number", **({amount: "number"} if amount else {})},
        timezone="UTC",
        positive=positive,
        origin=origin,
    )
    rows = rows.toDF(*[LABEL, SCORE, AMOUNT][: len(rows.columns)])
    if amount == score:
        rows = rows.withColumn(AMOUNT, F.col(SCORE))
    known = F.col(LABEL).isNotNull()
    finite = F.coalesce(F.abs(SCORE) < float("inf"), F.lit(False))
    total, good, bad, unscored = rows.agg(
        F.count("*"), *(F.count_if(F.col(LABEL) == c) for c in (0, 1)), F.count_if(known & ~finite)
    ).collect()[0]
    if not total:
        raise BadInput("The table is empty: it has no rows.")
    if not (good and bad):
        raise BadInput(
            f'The label "{label}" marks {bad:,} rows bad and {good:,} good. '
            "Lift needs both classes."
        )
    if unscored:
        raise BadInput(
            f'The score "{score}" is missing or not finite in {unscored:,} labelled rows. '
            "Leave them out with --set input.where=CONDITION."
        )
    return assess(rows.where(known), [], quantiles=quantiles)[0], total - good - bad

"""`lift`: the lift table and metrics of anyone's scores."""

from dataclasses import replace
from math import sqrt
from typing import Literal

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark.config.input import LabelValues, SourceConfig
from fraud_spark.data.side_table import read_columns
from fraud_spark.errors import BadInput, naming
from fraud_spark.evaluation.metrics.evaluate import Evaluation, evaluate_scores
from fraud_spark.evaluation.metrics.ranking import LOSSES, Metric
from fraud_spark.names import AMOUNT, LABEL, SCORE
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.session import get_session, is_small, job_settings
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.metrics import write_metrics
from fraud_spark.store.warehouse import Warehouse

EXTERNAL = "external"
Direction = Literal["riskier", "safer"]
_BEYOND_CHANCE = 2.58
"""Standard errors. One random score in 200 falls this far below an AUC of 0.5."""


def lift(
    terminal: Terminal,
    data: SourceConfig,
    output: str,
    label: str,
    score: str,
    *,
    amount: str | None,
    positive: LabelValues,
    negative: LabelValues,
    higher_is: Direction | None,
    quantiles: int,
) -> None:
    spark = get_session(small=is_small(data.path))
    source = data.table or StoragePath(spark, str(data.path)).name
    key = {"model_version": EXTERNAL, "model": score, "source": source, "split": "production"}
    with job_settings(spark, "UTC"), terminal.progress("Measuring", str):
        with naming("columns.positive", "--positive"), naming("columns.negative", "--negative"):
            found, unknown = measure(
                spark,
                data,
                label,
                score,
                amount=amount,
                positive=positive,
                negative=negative,
                higher_is=higher_is,
                quantiles=quantiles,
            )
        write_metrics(Warehouse(StoragePath(spark, output)), [replace(found, key=key)], key)
    if unknown:
        terminal.say(f"{unknown:,} rows have no label yet and are left out.")
    terminal.lift(f"Lift of {score}", found)
    terminal.say(f"Wrote lift and metrics under {output}.")


def measure(
    spark: SparkSession,
    data: SourceConfig | DataFrame,
    label: str,
    score: str,
    *,
    amount: str | None,
    positive: LabelValues,
    negative: LabelValues,
    higher_is: Direction | None,
    quantiles: int,
) -> tuple[Evaluation, int]:
    """The figures, and the number of rows whose label is unknown."""
    if label == score:
        raise BadInput(f'"{label}" cannot be both the label and the score.')
    if positive is None and negative is not None:
        raise BadInput("columns.negative needs columns.positive, the values that mean bad.")
    if higher_is not in (None, "riskier", "safer"):
        raise BadInput(f'higher_is is "{higher_is}". Give riskier or safer.')
    source, origin = (SourceConfig(), data) if isinstance(data, DataFrame) else (data, None)
    rows = read_columns(
        spark,
        source,
        {label: "label", score: "number", **({amount: "number"} if amount else {})},
        positive=positive,
        negative=negative,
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
    if higher_is == "safer":
        rows = rows.withColumn(SCORE, 0 - F.col(SCORE))
    found = evaluate_scores(rows.where(known), [], quantiles=quantiles)[0]
    if higher_is is None:
        _check_direction(score, found, good, bad)
    return _in_own_points(found) if higher_is == "safer" else found, total - good - bad


def _check_direction(score: str, found: Evaluation, good: int, bad: int) -> None:
    """The Mann-Whitney test. Ties only narrow its spread, so they stop no score wrongly."""
    auc = found.metrics["roc_auc"].value or 0.0
    if 0.5 - auc > _BEYOND_CHANCE * sqrt((good + bad + 1) / (12 * good * bad)):
        raise BadInput(
            f'The score "{score}" ranks backwards: bad rows have the lower values (AUC {auc:.2f}). '
            "If it is points where more is better, add --higher-is safer. To measure it as it "
            "is, add --higher-is riskier."
        )


def _in_own_points(found: Evaluation) -> Evaluation:
    """From the figures of the negated score."""
    rows = [
        replace(
            row,
            min_score=0 - row.max_score,
            max_score=0 - row.min_score,
            mean_score=0 - row.mean_score,
        )
        for row in found.lift
    ]
    lacking = Metric(None, note="needs probabilities of a bad outcome, and higher is safer here")
    return replace(
        found,
        lift=rows,
        metrics=found.metrics | dict.fromkeys(LOSSES, lacking),
        curve=replace(found.curve, threshold=0 - found.curve.threshold),
        cutoffs={},
    )

"""Evaluates scores that were made elsewhere, for the `lift` command and the API."""

from dataclasses import astuple, dataclass, replace
from math import sqrt
from typing import Literal

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark.config.input import LabelValues, SourceConfig
from fraud_spark.data.side_table import Wanted, read_columns
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.metrics.evaluate import Evaluation, evaluate_scores
from fraud_spark.evaluation.metrics.ranking import LOSSES, Metric
from fraud_spark.names import AMOUNT, LABEL, SCORE

Direction = Literal["riskier", "safer"]
_Z_CRITICAL = 2.58
"""Standard errors. One random score in 200 falls this far below an AUC of 0.5."""


@dataclass(frozen=True)
class ScoreColumns:
    """Where a table has its labels and scores, and how to read them."""

    label: str
    score: str
    amount: str | None
    positive: LabelValues
    negative: LabelValues
    higher_is: Direction | None


def evaluate_external(
    spark: SparkSession, data: SourceConfig | DataFrame, columns: ScoreColumns, quantiles: int
) -> tuple[Evaluation, int]:
    """Also returns the number of rows whose label is unknown."""
    label, score, amount, positive, negative, higher_is = astuple(columns)
    if label == score:
        raise BadInput(f'"{label}" cannot be both the label and the score.')
    if positive is None and negative is not None:
        raise BadInput("columns.negative needs columns.positive, the values that mean bad.")
    if higher_is not in (None, "riskier", "safer"):
        raise BadInput(f'higher_is is "{higher_is}". Give riskier or safer.')
    source, origin = (SourceConfig(), data) if isinstance(data, DataFrame) else (data, None)
    kinds: dict[str, Wanted] = {label: "label", score: "number"}
    if amount:
        kinds[amount] = "number"
    rows = read_columns(spark, source, kinds, positive=positive, negative=negative, origin=origin)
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
    evaluation = evaluate_scores(rows.where(known), [], quantiles=quantiles)[0]
    if higher_is is None:
        _check_direction(score, evaluation, good, bad)
    return _undo_negation(evaluation) if higher_is == "safer" else evaluation, total - good - bad


def _check_direction(score: str, evaluation: Evaluation, good: int, bad: int) -> None:
    """The Mann-Whitney test. Ties only narrow its spread, so they stop no score wrongly."""
    auc = evaluation.metrics["roc_auc"].value or 0.0
    if 0.5 - auc > _Z_CRITICAL * sqrt((good + bad + 1) / (12 * good * bad)):
        raise BadInput(
            f'The score "{score}" ranks backwards: bad rows have the lower values (AUC {auc:.2f}). '
            "If it is points where more is better, add --higher-is safer. To measure it as it "
            "is, add --higher-is riskier."
        )


def _undo_negation(evaluation: Evaluation) -> Evaluation:
    """Back in the score's own points, from the evaluation of its negative."""
    rows = [
        replace(
            row,
            min_score=0 - row.max_score,
            max_score=0 - row.min_score,
            mean_score=0 - row.mean_score,
        )
        for row in evaluation.lift
    ]
    undefined = Metric(None, note="needs probabilities of a bad outcome, and higher is safer here")
    return replace(
        evaluation,
        lift=rows,
        metrics=evaluation.metrics | dict.fromkeys(LOSSES, undefined),
        curve=replace(evaluation.curve, threshold=0 - evaluation.curve.threshold),
        cutoffs={},
    )

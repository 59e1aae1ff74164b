"""From an input table to the rows of `scores`: add history as in training, apply the model."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.labels.maturity import with_label_times
from fraud_spark.data.table import InputTable
from fraud_spark.errors import BadInput
from fraud_spark.features.history.frame import add_history
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.models.scoring import score_rows
from fraud_spark.names import (
    ALERT,
    ID,
    INPUT_HASH,
    KEPT,
    LABEL,
    OUTCOME_TIME,
    REASONS,
    RUNNING,
    SCORE,
    TIME,
    WARNINGS,
)
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.workflows.job import Job

TO_SCORE = "_to_score"


def assumptions(config: Config, uses_labels: bool = True) -> dict[str, str | None]:
    """The settings that change what a feature means."""
    timing = {
        "label_delay": config.label_delay,
        "label_horizon": config.label_horizon,
        "labels.mature_after": config.labels.mature_after if config.labels else None,
    }
    return {"timezone": config.timezone} | (timing if uses_labels else {})


def check_assumptions(config: Config, bundle: Bundle) -> None:
    now = assumptions(config)
    for setting, then in bundle.assumes.items():
        if now[setting] != then:
            raise BadInput(
                f"Model {bundle.version} was trained with {setting}: {then or 'unset'}, but the "
                f"config says {now[setting] or 'unset'}. Use the same setting, or train again."
            )


def with_history(
    job: Job, bundle: Bundle, rows: DataFrame, past: Sequence[InputTable]
) -> DataFrame:
    """The rows marked as wanted, with their history among `rows` and in `past`."""
    plan = bundle.history
    if plan is None:
        return rows.where(TO_SCORE)
    return add_history(with_context(job, bundle, rows, past), plan, F.col(TO_SCORE))


def with_context(
    job: Job, bundle: Bundle, rows: DataFrame, past: Sequence[InputTable]
) -> DataFrame:
    """Marked rows together with those of `past`, and when the label of each became known."""
    for table in past:
        rows = _merged(rows, table.rows.withColumn(TO_SCORE, F.lit(False)))
    # That date is for training and evaluation. Scoring uses every label that has arrived.
    config = job.config.model_copy(update={"labels_as_of": None})
    wait = bundle.history.label_wait_seconds if bundle.history else None
    return checkpoint(with_label_times(rows, config, bundle.input_schema.time_unit, wait))


def scored(bundle: Bundle, rows: DataFrame) -> DataFrame:
    """`rows` have their history and input hash."""
    keep = [ID, TIME, INPUT_HASH, *(name for name in rows.columns if name.startswith(KEPT))]
    return score_rows(rows, bundle, keep)


def as_stored(job: Job, bundle: Bundle, rows: DataFrame, day: Column) -> DataFrame:
    """Scored rows with the columns of the `scores` table."""
    columns = {
        "id": F.col(ID),
        "event_time": F.col(TIME),
        "score": F.col(SCORE),
        "alert": F.col(ALERT),
        "reasons": F.col(REASONS),
        "warnings": F.col(WARNINGS),
        "model_version": F.lit(bundle.version),
        "source": F.lit(job.run.source),
        "run_id": F.lit(job.run.run_id),
        "input_hash": F.col(INPUT_HASH),
        "score_date": day,
    }
    for name in (name for name in rows.columns if name.startswith(KEPT)):
        own = name.removeprefix(KEPT)
        columns[f"input_{own}" if own in columns else own] = F.col(name)
    return rows.select(*(column.alias(name) for name, column in columns.items()))


def _merged(new: DataFrame, past: DataFrame) -> DataFrame:
    """Each id once. A new row replaces its stored self, but takes a label that only that has."""
    outcome = (LABEL, OUTCOME_TIME, RUNNING)
    known = past.groupBy(ID, TIME).agg(F.max(F.struct(*outcome)).alias("_stored"))
    unlabelled = F.col(LABEL).isNull() & F.col("_stored").isNotNull()
    kept = {n: F.when(unlabelled, F.col("_stored")[n]).otherwise(F.col(n)) for n in outcome}
    completed = new.join(known, [ID, TIME], "left").withColumns(kept).drop("_stored")
    return completed.unionByName(past.join(new, ID, "left_anti"), allowMissingColumns=True)

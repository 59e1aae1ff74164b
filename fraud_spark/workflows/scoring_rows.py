"""From an input table to scored rows: read as in training, add history, apply the model."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.config.job import Config
from fraud_spark.data.labels import with_arrivals
from fraud_spark.data.table import Counts, Table, read_table
from fraud_spark.errors import BadInput
from fraud_spark.features.history import add_history
from fraud_spark.models.reasons import Explainer
from fraud_spark.names import ID, LABEL, OUTCOME_TIME, RUNNING
from fraud_spark.report.wording import wordings
from fraud_spark.store.bundle import Bundle
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.seen import with_input_hash
from fraud_spark.workflows.train import assumptions

_NEW = "_new"


def check_assumptions(config: Config, bundle: Bundle) -> None:
    now = assumptions(config)
    for setting, then in bundle.assumes.items():
        if now[setting] != then:
            raise BadInput(
                f"Model {bundle.version} was trained with {setting}: {then or 'unset'}, but the "
                f"config says {now[setting] or 'unset'}. Score with the same setting, or train again."
            )


def scored(rows: DataFrame, bundle: Bundle, keep: Sequence[str]) -> DataFrame:
    explainer = Explainer(
        bundle.scorer, bundle.profile.typical(), wordings(bundle), bundle.alert_threshold
    )
    return bundle.scorer.score(with_input_hash(rows, bundle.layout), keep, explainer)


def with_history(
    job: Job, bundle: Bundle, table: Table, counts: Counts, past: Table | None, wanted: Column
) -> DataFrame:
    """The wanted rows of `table`, with their history in it and in `past`."""
    rows, plan = table.rows.withColumn(_NEW, wanted), bundle.history
    if plan is None:
        return rows.where(_NEW)
    if past is not None:
        rows = _merged(rows, past.rows.withColumn(_NEW, F.lit(False)))
    if plan.uses_labels and not (job.config.labels or counts.bad or counts.good):
        labelled = rows.where(F.col(LABEL).isNotNull())
        if labelled.isEmpty():
            job.note("No row in the look-back has a label, so these scores know of no past fraud.")
    rows = with_arrivals(rows, job.config, bundle.layout.time_unit)
    return add_history(session.materialised(rows), plan, F.col(_NEW))


def look_back(job: Job, bundle: Bundle, counts: Counts, until: int | None) -> Table | None:
    """The configured input, from one look-back before the first row to `until` or the last row."""
    plan, config = bundle.history, job.config
    if not (plan and plan.lookback_micros and (config.input.path or config.input.table)):
        return None
    if counts.first_micros is None or counts.last_micros is None:
        return None
    span = counts.first_micros - plan.lookback_micros, until or counts.last_micros + 1
    return read_table(job.spark, config, layout=bundle.layout, span=span)


def _merged(new: DataFrame, past: DataFrame) -> DataFrame:
    """Each id once. A new row replaces its stored self, but keeps a label that only that one has."""
    outcome = (LABEL, OUTCOME_TIME, RUNNING)
    known = past.groupBy(ID).agg(F.max(F.struct(*outcome)).alias("_stored"))
    unlabelled = F.col(LABEL).isNull() & F.col("_stored").isNotNull()
    kept = {
        name: F.when(unlabelled, F.col("_stored")[name]).otherwise(F.col(name)) for name in outcome
    }
    completed = new.join(known, ID, "left").withColumns(kept).drop("_stored")
    return completed.unionByName(past.join(new, ID, "left_anti"), allowMissingColumns=True)

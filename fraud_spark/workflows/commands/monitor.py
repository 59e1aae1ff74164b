"""`monitor`: how far the selected rows and their scores have drifted from the training rows."""

from pyspark.sql import functions as F

from fraud_spark.errors import GateFailed
from fraud_spark.evaluation.metrics.slices import Grain, period_of
from fraud_spark.evaluation.monitoring.drift import PERIOD, drift
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.scorer import Scorer
from fraud_spark.inference.wording import titles
from fraud_spark.models.scoring import select_features
from fraud_spark.store.tracking import write_by_period
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows
from fraud_spark.workflows.stages.selection import Selection


def monitor(job: Job, selection: Selection, grain: Grain | None) -> Bundle:
    selection, bundle = (
        selection.resolved(job).widened(grain),
        job.warehouse.registry.load(selection.model),
    )
    with job.step("Measuring drift"):
        batch = SelectedRows.read(job, selection, bundle)
        if not batch.counts.usable:
            raise GateFailed(
                f"{batch.table.name} has no rows to monitor ({selection.label}). Check the dates, "
                "or run again once the data has landed."
            )
        period = period_of(batch.day, grain) if grain else F.lit(selection.label)
        rows = select_features(
            batch.with_history(gated=False).withColumn(PERIOD, period), bundle.pipeline, [PERIOD]
        )
        # One day has one weekday, which is no drift.
        calendar = bundle.history.calendar_features if bundle.history else ()
        found = drift(rows, bundle.profile, lambda: Scorer(bundle).predict, without=calendar)
        write_by_period(job.warehouse, "drift", bundle, selection.source_name(job), found)
    latest = max(found)
    job.terminal.drift(latest, found[latest], titles(bundle))
    return bundle

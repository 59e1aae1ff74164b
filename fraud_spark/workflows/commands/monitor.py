"""`monitor`: how far the selected rows and their scores have drifted from the training rows."""

from pyspark.sql import functions as F

from fraud_spark.errors import GateFailed
from fraud_spark.evaluation.metrics.slices import Grain, period_of
from fraud_spark.evaluation.monitoring.drift import PERIOD, drift
from fraud_spark.inference.scorer import Scorer
from fraud_spark.inference.wording import titles
from fraud_spark.models.scoring import select_features
from fraud_spark.store.tracking import write_by_period
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.reports import write_tracking_page
from fraud_spark.workflows.stages.scoring.history_gates import check_rows
from fraud_spark.workflows.stages.scoring.rows import with_history
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows
from fraud_spark.workflows.stages.selection import Selection
from fraud_spark.workflows.stages.side_tables import record_matches


def monitor(job: Job, selection: Selection, grain: Grain | None) -> None:
    selection = selection.resolved(job).widened(grain)
    bundle = job.warehouse.registry.load(selection.model)
    with job.step("Measuring drift"):
        batch = SelectedRows.read(job, selection, bundle)
        if not batch.counts.usable:
            raise GateFailed(
                f"{batch.table.name} has no rows to monitor ({selection.label}). Check the dates, "
                "or run again once the data has landed."
            )
        record_matches(job, batch.rows)
        period = period_of(batch.day, grain) if grain else F.lit(selection.label)
        look_back = batch.with_look_back()
        rows = with_history(bundle, look_back).withColumn(PERIOD, period)
        rows = select_features(rows, bundle.pipeline, [PERIOD])
        # One day has one weekday, which is no drift, and an entity's hash is no quantity.
        calendar = bundle.history.calendar_features if bundle.history else ()
        keys = codes.hidden if (codes := bundle.pipeline.code_features) else ()
        by_period = drift(rows, bundle.profile, lambda: Scorer(bundle).predict, [*calendar, *keys])
        check_rows(batch, look_back)
        write_by_period(job.warehouse, "drift", bundle, selection.source_name(job), by_period)
    latest = max(by_period)
    job.terminal.drift(latest, by_period[latest], titles(bundle))
    write_tracking_page(job, bundle)

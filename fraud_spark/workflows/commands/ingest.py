"""`ingest`: any input as the typed `clean` table, and its `rejects`."""

from fraud_spark.data.sources.scan import with_metadata
from fraud_spark.data.table import read_all_columns
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.names import ID
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages import reading
from fraud_spark.workflows.stages.side_tables import record_matches


def ingest(job: Job) -> None:
    source = job.run.source = job.config.name
    with job.step("Reading"):
        table = read_all_columns(job.spark, job.config)
        counts = reading.count_rows(job, table)
    reading.stop_on_rejects(job, table, counts, source)
    reading.stop_if_empty(table, counts)
    clean = job.warehouse.table("clean")
    with job.step("Writing"):
        columns = [name for name in table.rows.columns if not name.startswith("_")]
        reading.write_rejects(job, table, counts, source, ALL)
        rows = checkpoint(table.rows)
        reading.stop_if_changed(table, rows.count(), counts.usable)
        record_matches(job, rows)
        clean.overwrite(with_metadata(rows.select(*columns, ID), table.schema))
    job.terminal.say(f"Wrote {counts.usable:,} rows to {clean.path}.")

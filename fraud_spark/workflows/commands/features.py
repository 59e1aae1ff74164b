"""`features`: write the model inputs of the selected rows."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.sources import pruning
from fraud_spark.data.sources.scan import reading
from fraud_spark.errors import GateFailed
from fraud_spark.features.columns import all_quoted, categories_of, numbers_of
from fraud_spark.models.scoring import select_features
from fraud_spark.models.training.specs import model_specs
from fraud_spark.names import ID, TIME
from fraud_spark.runtime.clock import today
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.store.features import DATE, SOURCE, replace_days
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.scoring.history_gates import check_history
from fraud_spark.workflows.stages.scoring.rows import with_history
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows
from fraud_spark.workflows.stages.scoring.table_gates import check_tables
from fraud_spark.workflows.stages.selection import Selection
from fraud_spark.workflows.stages.training.features import feature_table, read_input


def features(job: Job, selection: Selection, from_config: bool, overwrite: bool) -> None:
    selection, table = selection.resolved(job), job.warehouse.table("features")
    source = selection.source_name(job)
    job.run.source, job.run.period = source, selection.label
    version = None if from_config else selection.model or job.warehouse.registry.champion()
    with job.step("Building features"):
        inputs = _as_scored(job, selection, version) if version else _as_trained(job, selection)
        rows = _as_stored(job, selection, inputs)
        by_day = {row[DATE]: row["count"] for row in rows.groupBy(DATE).count().collect()}
    if not by_day:
        raise GateFailed(
            f"There are no rows to write ({selection.label}). Check the dates, or run again once "
            "the data has landed."
        )
    with job.step("Writing"):
        # Otherwise every task leaves a small file in every day.
        rows = rows.repartition(DATE) if len(by_day) > 1 else rows
        if overwrite:
            table.overwrite(rows)
        else:
            replace_days(table, rows, source, by_day)
    count = job.run.counts["written"] = sum(by_day.values())
    seen = f"model {version} sees them" if version else "`train` would build them"
    job.terminal.say(
        f"Wrote {len(inputs.columns) - 2:,} features of {count:,} rows, as {seen}, to {table.path}."
    )


def _as_scored(job: Job, selection: Selection, version: str) -> DataFrame:
    bundle = job.warehouse.registry.load(version)
    batch = SelectedRows.read(job, selection, bundle)
    check_tables(batch, batch.rows)
    look_back = batch.with_look_back()
    rows = select_features(with_history(bundle, look_back), bundle.pipeline, [ID, TIME])
    with reading(batch.table.name):
        rows = checkpoint(rows)
    check_history(batch, look_back)
    return rows


def _as_trained(job: Job, selection: Selection) -> DataFrame:
    config = job.config
    table, counts = read_input(job, selection.input)
    has_labels = bool(config.labels or table.schema.label)
    built = feature_table(job, model_specs(config), table, counts, has_labels)
    if selection.input and built.history and built.history.lookback_micros:
        job.note(f"With no model, history is built from {table.name} alone.")
    span = selection.span(config, table.schema)
    rows = built.select(pruning.within(F.col(TIME), span), span)
    inputs = [*numbers_of(rows), *categories_of(rows), *built.conditions]
    with reading(table.name):
        return checkpoint(rows.selectExpr(ID, TIME, *all_quoted(inputs)))


def _as_stored(job: Job, selection: Selection, rows: DataFrame) -> DataFrame:
    """No input's name starts with an underscore, so each keeps the name that the model knows."""
    if "id" in rows.columns:
        job.note('The feature "id" is written as input_id, since `id` names the row.')
    undated = selection.day or today(job.config.timezone)
    record = {
        SOURCE: F.lit(job.run.source),
        "_model_version": F.lit(job.run.model_version).cast("string"),
        "_run_id": F.lit(job.run.run_id),
        DATE: F.coalesce(F.to_date(TIME), F.lit(undated)),
    }
    return rows.withColumnRenamed("id", "input_id").withColumnRenamed(ID, "id").withColumns(record)

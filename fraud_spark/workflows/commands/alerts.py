"""`alerts`: the ranked queue of stored alerts, as CSV."""

from datetime import date

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.data.extra_columns import ExtraColumn
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.na_values import NO_ENTITY
from fraud_spark.data.table import read_table
from fraud_spark.errors import BadInput
from fraud_spark.names import ID, KEPT
from fraud_spark.report.queue import queue_csv
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.selection import Selection

_BOOKKEEPING = ("alert", "source", "run_id", "input_hash", "score_date")


def alerts(
    job: Job, selection: Selection, day: date, top: int, per: str | None, output: str | None
) -> None:
    file = StoragePath(job.spark, output) if output else None
    if file and file.is_folder():
        raise BadInput(f"--output: {output} is a folder. Give the name of a file.")
    text = _queue_text(job, selection.resolved(job), day, top, per)
    if file:
        file.replace(text.encode("utf-8-sig"))
    else:
        print(text, end="")


def _queue_text(job: Job, selection: Selection, day: date, top: int, per: str | None) -> str:
    store = selection.score_store(job)
    job.run.source, job.run.period = store.source, selection.label
    rows = store.read("scores", [day])
    if rows is None or rows.isEmpty():
        raise BadInput(
            f'There are no scores of source "{store.source}" for {selection.day}. '
            "Run `fraud-spark score` first."
        )
    queue = rows.where("alert").drop(*_BOOKKEEPING)
    total = queue.count()
    if per:
        queue = _worst_per_entity(job, selection, queue, per)
    lists = (name for name, kind in queue.dtypes if kind == "array<string>")
    as_text = queue.withColumns(
        {"event_time": F.date_format("event_time", "yyyy-MM-dd HH:mm:ss")}
        | {name: F.array_join(name, "; ") for name in lists}
    )
    times = [name for name, kind in as_text.dtypes if kind.startswith("timestamp")]
    as_text = as_text.withColumns({name: F.col(name).cast("string") for name in times})
    exported = as_text.orderBy(F.desc("score"), "id").limit(top).collect()
    job.run.counts |= {"alerts": total, "exported": len(exported)}
    job.note(f"Exported {len(exported):,} rows for the {total:,} alerts of {selection.day}.")
    return queue_csv(as_text.columns, exported)


def _worst_per_entity(job: Job, selection: Selection, queue: DataFrame, per: str) -> DataFrame:
    """One line for each card, say: its riskiest alert, and how many it has."""
    name = column_names.find(per, queue.columns)
    if name is None:
        entities = _entities(job, selection, per)
        name = entities.columns[1]
        queue = queue.join(entities, "id", "left")
    # A row with no entity is a case of its own.
    entity = F.expr(sql.entity(f"string({sql.quoted(name)})", NO_ENTITY))
    group = Window.partitionBy(entity, F.when(entity.isNull(), F.col("id")))
    rank = F.row_number().over(group.orderBy(F.desc("score"), "id"))
    ranked = queue.withColumns({"_rank": rank, "alerts": F.count("*").over(group)})
    return ranked.where(F.col("_rank") == 1).drop("_rank")


def _entities(job: Job, selection: Selection, per: str) -> DataFrame:
    if not selection.input and selection.source_name(job) != job.config.name:
        raise BadInput(f'--per needs the rows of source "{selection.source}". Add --input.')
    schema = job.warehouse.registry.load(None).input_schema
    rows = read_table(
        job.spark,
        job.config,
        origin=selection.input,
        schema=schema,
        span=selection.span(job.config, schema),
        extras=[ExtraColumn("--per", per, KEPT, "text")],
        joined=(),
    ).rows
    column = next(name for name in rows.columns if name.startswith(KEPT))
    return rows.select(ID, column).toDF("id", column.removeprefix(KEPT))

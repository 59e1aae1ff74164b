"""`score --new` and `--follow`: score only the rows that have arrived or changed."""

from dataclasses import replace
from hashlib import sha256

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.streaming import StreamingQuery

from fraud_spark import session
from fraud_spark.config.periods import Span
from fraud_spark.data.extras import kept_columns
from fraud_spark.data.table import read_table
from fraud_spark.errors import BadInput
from fraud_spark.names import ID, INPUT_HASH
from fraud_spark.store.files import Place
from fraud_spark.store.registry import new_name
from fraud_spark.store.runs import Run
from fraud_spark.store.scores import Scores
from fraud_spark.workflows.batch import SelectedRows
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.reading import store_rejects
from fraud_spark.workflows.score import Pinned
from fraud_spark.workflows.score_gates import stop_if_broken
from fraud_spark.workflows.scoring_rows import TO_SCORE, as_stored, scored
from fraud_spark.workflows.seen import hashed_columns, is_dated
from fraud_spark.workflows.selection import Selection

POLL = "5 seconds"


def score_new(job: Job, selection: Selection, model: Pinned, span: Span | None = None) -> None:
    """The stored scores are the only state, so a killed run loses nothing and repeats nothing."""
    bundle = model.bundle
    stored = Scores(job.warehouse, selection.source_name(job))
    with job.step("Finding new rows"):
        batch = SelectedRows.read(job, selection, bundle, kept_columns(job.config), span)
        marked = session.materialised(_marked(batch, stored, model))
        count = job.run.counts["scored"] = marked.where(TO_SCORE).count()
    if count:
        with job.step("Scoring"):
            stop_if_broken(batch, marked.where(TO_SCORE))
            rows = as_stored(job, bundle, scored(bundle, batch.with_history(marked)), batch.day)
            stored.add(
                session.materialised(rows.repartition("score_date")),
                model.table,
                by_day=not bundle.layout.time,
            )
    if span is None:
        store_rejects(job, batch.table, batch.counts, stored.source, selection.label)
    elif batch.counts.rejected:
        store_rejects(job, batch.table, batch.counts, stored.source, job.run.run_id)
    job.terminal.say(f"Scored {count:,} new or changed rows with model {bundle.version}.")


def follow(job: Job, selection: Selection, model: Pinned) -> None:
    """Until the job is stopped or fails."""
    failures: list[Exception] = []
    query = start_following(job, selection, model, failures)
    job.terminal.say("Following the input. Stop with Ctrl-C.")
    try:
        while not query.awaitTermination(1):
            pass
    except Exception as error:
        raise (failures or [error])[0] from None
    finally:
        query.stop()


def start_following(
    job: Job, selection: Selection, model: Pinned, failures: list[Exception]
) -> StreamingQuery:
    """The stream says which times a commit touched. Each such range is then a job of its own."""
    config, layout = job.config, model.bundle.layout
    path = selection.input or config.input.path
    if read_table(job.spark, config, origin=selection.input, layout=layout).version is None:
        raise BadInput(
            "--follow needs a Delta table as its input. For other input, schedule --new."
        )

    def on_commit(rows: DataFrame, _: int) -> None:
        part = replace(job, run=Run(new_name(), "score", config.name, job.run.config))
        try:
            with part.recorded():
                counts = read_table(rows.sparkSession, config, origin=rows, layout=layout).count()
                first, last = counts.first_micros, counts.last_micros
                score_new(part, selection, model, (first, None if last is None else last + 1))
        except Exception as error:
            failures.append(error)
            raise

    reader = job.spark.readStream.format("delta").option("ignoreChanges", True)
    stream = (
        reader.load(Place(job.spark, path).uri) if path else reader.table(str(config.input.table))
    )
    name = sha256(f"{selection.source_name(job)}/{selection.model}".encode()).hexdigest()[:16]
    checkpoint = job.warehouse.root / "checkpoints" / name
    writer = stream.writeStream.option("checkpointLocation", checkpoint.uri)
    return writer.trigger(processingTime=POLL).foreachBatch(on_commit).start()


def _marked(batch: SelectedRows, stored: Scores, model: Pinned) -> DataFrame:
    """A version that read other columns left a fingerprint that cannot show a change."""
    rows, bundle = batch.rows, model.bundle
    earlier = stored.read(model.table)
    if earlier is None:
        return rows.withColumn(TO_SCORE, F.lit(True))
    if model.table == "shadow_scores":
        earlier = earlier.where(F.col("model_version") == bundle.version)
    first = batch.first_day
    if first and is_dated(bundle.layout):
        earlier = earlier.where(F.col("score_date") >= first)
    registry = batch.job.warehouse.registry
    versions = {row[0] for row in earlier.select("model_version").distinct().collect()}
    layouts = {v: registry.load(v).layout for v in versions & set(registry.versions())}
    if not batch.table.layout.id and any(
        layout.identity != bundle.layout.identity for layout in layouts.values()
    ):
        raise BadInput(
            "This table has no ids, and an earlier model made its own from other columns, so "
            "--new cannot tell which rows have scores. Set columns.id, or score by --date."
        )
    alike = [
        v for v, own in layouts.items() if hashed_columns(own) == hashed_columns(bundle.layout)
    ]
    fingerprint = F.when(F.col("model_version").isin(alike), F.col("input_hash"))
    latest = earlier.groupBy(F.col("id").alias(ID)).agg(
        F.max_by(F.struct(fingerprint.alias("hash")), "score_date").alias("_stored")
    )
    changed = F.col("_stored").isNull() | (F.col("_stored.hash") != F.col(INPUT_HASH))
    return (
        rows.join(latest, ID, "left")
        .withColumn(TO_SCORE, F.coalesce(changed, F.lit(False)))
        .drop("_stored")
    )

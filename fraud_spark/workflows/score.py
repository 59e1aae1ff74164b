"""`score`: write the scores of the selected rows, in place of an earlier run's on the same days."""

from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.data.extras import kept_columns, measured_columns
from fraud_spark.evaluation.slices import DAY, segment_columns
from fraud_spark.names import AMOUNT, CARD, LABEL, OUTCOME_TIME, RUNNING, WEIGHT
from fraud_spark.store.bundle import Bundle
from fraud_spark.store.scores import Scores
from fraud_spark.workflows.batch import SelectedRows
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.reading import store_rejects
from fraud_spark.workflows.score_gates import stop_if_broken, stop_if_short, stop_if_wiping
from fraud_spark.workflows.scoring_rows import as_stored, scored
from fraud_spark.workflows.selection import Selection


@dataclass(frozen=True)
class Pinned:
    """The model of a job and where its scores go. A promotion during the job changes neither."""

    bundle: Bundle
    table: str

    @classmethod
    def of(cls, job: Job, version: str | None) -> "Pinned":
        registry = job.warehouse.registry
        champion = registry.champion()
        bundle = registry.load(version or champion)
        return cls(bundle, "scores" if bundle.version == champion else "shadow_scores")


@dataclass(frozen=True)
class Written:
    days: list[date]
    rows: int = 0
    with_outcomes: DataFrame | None = None
    """If asked for: the scores beside all that evaluation needs of their rows."""


def score(
    job: Job, selection: Selection, model: Pinned, allow_empty: bool = False, outcomes: bool = False
) -> Written:
    bundle, in_force = model.bundle, model.table == "scores"
    extras = [*kept_columns(job.config), *(measured_columns(job.config) if outcomes else ())]
    with job.step("Reading rows to score"):
        batch = SelectedRows.read(job, selection, bundle, extras)
        stored = Scores(job.warehouse, selection.source_name(job))
        days = _rows_by_day(batch)
        if not allow_empty:
            stop_if_short(batch, days)
        if not days:
            job.note("There are no rows to score, so nothing was written.")
            return Written([])
        since = job.warehouse.table("scores").last_commit()
        held, _ = session.together(
            lambda: stored.held("scores", list(days)) if in_force else [],
            lambda: stop_if_broken(batch, batch.rows),
        )
        stop_if_wiping(batch, days, held)
    with job.step("Scoring"), session.large_batches(job.spark, len(bundle.scorer.columns)):
        found = _with_outcomes(batch) if outcomes else scored(bundle, batch.with_history())
        rows = as_stored(job, bundle, found, batch.day)
        if len(days) > 1:  # Otherwise every task leaves a small file in every day.
            rows = rows.repartition("score_date")
        store_rejects(job, batch.table, batch.counts, stored.source, selection.label)
        if in_force:
            stored.put_in_force(rows, bundle.version, list(days), held, since)
        else:
            stored.put_in_shadow(rows, bundle.version, list(days))
    job.run.counts["scored"] = batch.counts.usable
    when = f"{min(days)} to {max(days)}" if len(days) > 1 else str(min(days))
    job.terminal.say(
        f"Scored {batch.counts.usable:,} rows ({when}) with model {bundle.version} into "
        f"{job.warehouse.table(model.table).place}."
    )
    return Written(list(days), batch.counts.usable, found if outcomes else None)


def _with_outcomes(batch: SelectedRows) -> DataFrame:
    rows = batch.with_history()
    if batch.bundle.layout.entities:
        rows = rows.withColumn(CARD, F.col(batch.bundle.layout.entities[0]))
    carried = [LABEL, AMOUNT, OUTCOME_TIME, RUNNING, *segment_columns(rows)]
    carried += [name for name in (WEIGHT, CARD) if name in rows.columns]
    found = scored(batch.bundle, rows, carried)
    return session.materialised(found.withColumn(DAY, batch.day))


def _rows_by_day(batch: SelectedRows) -> dict[date, int]:
    if not batch.counts.usable:
        return {}
    if not batch.bundle.layout.time:
        return {batch.undated_day: batch.counts.usable}
    return dict(sorted(batch.rows.groupBy(batch.day).count().collect()))

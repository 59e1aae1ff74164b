"""`score --new`: score only the rows that have arrived or changed, or whose history has."""

from dataclasses import dataclass
from datetime import date
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.periods import Span
from fraud_spark.data.extra_columns import kept_columns
from fraud_spark.data.hashes import without_events
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.history_plan import HistoryFeature
from fraud_spark.names import ID, INPUT_HASH
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.reading import stop_if_changed, store_rejects
from fraud_spark.workflows.stages.row_hashes import hashes_alike, is_dated, null_hash_of
from fraud_spark.workflows.stages.scoring import gates
from fraud_spark.workflows.stages.scoring.rows import TO_SCORE
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows
from fraud_spark.workflows.stages.scoring.write import (
    PinnedModel,
    asked_days,
    checked_scores,
    write_scores,
)
from fraud_spark.workflows.stages.selection import Selection

_STORED = "_stored"
_CHANGED, _DOUBTFUL = "_changed", "_doubtful"
_ONLY_EVENTS = "_only_events"
"""The row has changed in nothing but its aggregates of events tables, which no other row sees."""


@dataclass(frozen=True)
class _Deleted:
    """Stored scores whose rows have been deleted."""

    rows: DataFrame | None = None
    days: tuple[date, ...] = ()


def score_new(
    job: Job, selection: Selection, model: PinnedModel, appended: Span | None = None
) -> None:
    """The stored scores are the only state, so a killed run loses nothing and repeats nothing.

    `appended` says that rows were only added since the last run, and bounds their times.
    """
    bundle, selection = model.bundle, selection.resolved(job)
    store = selection.score_store(job)
    with job.step("Finding new rows"):
        batch = SelectedRows.read(job, selection, bundle, kept_columns(job.config), appended)
        current = store.current(model.table, bundle.version)
        marked = checkpoint(_join_stored(batch, current))
        by_day: dict[date, int] = dict(marked.groupBy(batch.day).count().collect())
        stop_if_changed(batch.table, sum(by_day.values()), batch.counts.usable)
        deleted = _Deleted()
        if current is not None and appended is None:
            asked = asked_days(batch, store, model, by_day)
            if not selection.replace:
                gates.stop_if_ids_changed(
                    batch, current, by_day if is_dated(bundle.input_schema) else None
                )
            deleted = _find_deleted(batch, current, marked, by_day, asked)
        doubtful = F.col(_DOUBTFUL) | _history_may_differ(batch, marked, deleted)
        marked = marked.withColumn(TO_SCORE, F.col(_CHANGED) | doubtful)
        count = marked.where(TO_SCORE).count()
    job.run.counts["scored"] = 0
    if count or deleted.days:
        same_model = ~F.col(_CHANGED) & (F.col(f"{_STORED}.model_version") == bundle.version)
        previous = marked.where(F.col(TO_SCORE) & same_model).select(
            F.col(ID).alias("id"), f"{_STORED}.score"
        )
        with job.step("Scoring"):
            check_input = partial(_stop_if_broken, batch, marked)
            rows = marked.drop(_STORED, _CHANGED, _DOUBTFUL, _ONLY_EVENTS)
            with checked_scores(batch, count, check_input, rows, previous, by_day) as new:
                ids = deleted.rows and deleted.rows.select("id").distinct()
                write_scores(batch, store, model, new, deleted.days, ids)
    if appended is None:
        store_rejects(job, batch.table, batch.counts, store.source, selection.label)
    elif batch.counts.rejected:
        store_rejects(job, batch.table, batch.counts, store.source, job.run.run_id)
    job.terminal.say(
        f"Scored {job.run.counts['scored']:,} new or changed rows with model {bundle.version}."
    )


def _stop_if_broken(batch: SelectedRows, marked: DataFrame) -> None:
    """Rows that are corrected together are often alike, so they are judged with their whole day."""
    arrived = F.col(_STORED).isNull()
    corrected = marked.where(F.col(_CHANGED) & ~arrived).select(batch.day).distinct().collect()
    gates.stop_if_broken(batch, marked.where(arrived))
    if corrected:
        gates.stop_if_broken(batch, marked.where(batch.day.isin([row[0] for row in corrected])))


def _join_stored(batch: SelectedRows, current: DataFrame | None) -> DataFrame:
    """Each row beside its latest stored score. A doubtful row may have changed without its hash
    showing it, so it is scored, and stored if the score is another."""
    rows, bundle = batch.rows, batch.bundle
    if current is None:
        fields = "model_version: string, score: double, score_date: date"
        stored = F.lit(None).cast(f"struct<{fields}>")
        unset = dict.fromkeys((_DOUBTFUL, _ONLY_EVENTS), F.lit(False))
        return rows.withColumns({_STORED: stored, _CHANGED: F.lit(True)} | unset)
    if batch.first_day and is_dated(bundle.input_schema):
        current = current.where(F.col("score_date") >= batch.first_day)
    earlier = gates.stored_bundles(batch.job, current)
    alike = [v for v in earlier if hashes_alike(earlier[v].input_schema, bundle.input_schema)]
    stored = F.struct("model_version", "score", "score_date", "input_hash")
    latest = current.groupBy(F.col("id").alias(ID)).agg(
        F.max_by(stored, "score_date").alias(_STORED), F.count("*").alias("_copies")
    )
    version, stored_hash = F.col(_STORED)["model_version"], F.col(_STORED)["input_hash"]
    differs = stored_hash != F.col(INPUT_HASH)
    events_differ = F.lit(False)
    if any(map(_aggregates_of_events, [bundle, *earlier.values()])):
        own = _aggregates_of_events(bundle)
        same = version.isin([v for v in alike if own and _aggregates_of_events(earlier[v]) == own])
        events_differ = differs & same & ~batch.events.aged_out(bundle.event_feeds)
        differs = without_events(stored_hash) != without_events(F.col(INPUT_HASH))
    of_format_1 = differs & (
        stored_hash == F.col(INPUT_HASH).bitwiseXOR(null_hash_of(bundle.input_schema))
    )
    changed = F.col(_STORED).isNull() | (version.isin(alike) & differs & ~of_format_1)
    if is_dated(bundle.input_schema):
        changed |= F.col("_copies") > 1
    # With history, a score could also differ because its look-back has aged out of the input.
    doubtful = of_format_1 & (version == bundle.version) & F.lit(not batch.look_back_micros)
    marks = {
        _CHANGED: changed | events_differ,
        _ONLY_EVENTS: ~changed & events_differ,
        _DOUBTFUL: F.coalesce(doubtful, F.lit(False)),
    }
    return rows.join(latest, ID, "left").withColumns(marks).drop("_copies")


def _aggregates_of_events(bundle: Bundle) -> tuple[HistoryFeature, ...]:
    return bundle.history.of_events.entity_features if bundle.history else ()


def _find_deleted(
    batch: SelectedRows,
    current: DataFrame,
    rows: DataFrame,
    by_day: dict[date, int],
    asked: list[date],
) -> _Deleted:
    """Unless its day was asked for, an absent row may just be in another export, or have aged out.

    It was deleted if the input has earlier rows, and at least half of those that it came with: the
    rest of its day in a Delta table, and in files the part of that which one job scored.
    """
    if not (asked or is_dated(batch.bundle.input_schema)):
        return _Deleted()
    present = rows.select(F.col(ID).alias("id"), F.lit(True).alias("_present"))
    near = current.where(F.col("score_date").isin(asked or [*by_day])).join(present, "id", "left")
    absent = near.where(F.isnull("_present"))
    if not asked:
        together = ["score_date", *(["run_id"] if batch.table.version is None else [])]
        in_reach = F.unix_micros("event_time") >= F.lit(batch.counts.first_micros)
        kept = F.count("_present") - F.count_if(F.isnull("_present") & in_reach)
        same_export = near.groupBy(together).agg(kept.alias("lead")).where("lead >= 0")
        absent = absent.where(in_reach).join(same_export, together, "left_semi")
    absent = checkpoint(absent.select("id", "score_date"))
    days = tuple(row.score_date for row in absent.select("score_date").distinct().collect())
    return _Deleted(absent, days) if days else _Deleted()


def _history_may_differ(batch: SelectedRows, marked: DataFrame, deleted: _Deleted) -> Column:
    """True on the days within a look-back after a row that has arrived, changed or gone."""
    if not batch.look_back_micros:
        return F.lit(False)
    both_days = F.explode(F.array(batch.day, f"{_STORED}.score_date"))
    changed = (
        marked.where(F.col(_CHANGED) & ~F.col(_ONLY_EVENTS))
        .select(both_days)
        .dropna()
        .distinct()
        .collect()
    )
    days = {day.toordinal() for day in (*deleted.days, *(row[0] for row in changed))}
    reach = {day + after for day in days for after in range(batch.look_back_days + 1)}
    return batch.day.isin([date.fromordinal(min(day, date.max.toordinal())) for day in reach])

"""What every way of scoring ends with: compute the scores once, check them, and store them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from fraud_spark.data import ids
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.names import ID
from fraud_spark.runtime.threads import run_both
from fraud_spark.store.scores import IN_FORCE, SHADOW, NewScores, ScoreStore, Withdrawal
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.reading import stop_if_changed
from fraud_spark.workflows.stages.row_hashes import is_dated
from fraud_spark.workflows.stages.scoring.gates import check_warnings
from fraud_spark.workflows.stages.scoring.history_gates import check_history
from fraud_spark.workflows.stages.scoring.rows import TO_SCORE, LookBack, apply_model, as_stored
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows


@dataclass(frozen=True)
class PinnedModel:
    """The model of a job and where its scores go. A promotion during the job changes neither."""

    bundle: Bundle
    table: str

    @classmethod
    def of(cls, job: Job, version: str | None) -> "PinnedModel":
        registry = job.warehouse.registry
        champion = registry.champion()
        bundle = registry.load(version or champion)
        return cls(bundle, IN_FORCE if bundle.version == champion else SHADOW)


@contextmanager
def checked_scores(
    batch: SelectedRows,
    expected: int,
    check_input: Callable[[], None],
    marked: DataFrame | None = None,
    unless_equal: DataFrame | None = None,
    selected: Mapping[date, int] | None = None,
) -> Iterator[NewScores]:
    """The scores of the batch, or of its `marked` rows. They are cached while the context lasts,
    so what is checked is what is written. A lost executor's share is computed again.

    `check_input` runs on one core while another plans the scoring.
    `unless_equal` has the `id` and `score` of rows that need no new score if that is still theirs.
    `selected` counts each day's rows, where only some of them are marked.
    """
    marked = batch.rows.withColumn(TO_SCORE, F.lit(True)) if marked is None else marked

    def plan() -> tuple[LookBack, DataFrame]:
        look_back = batch.with_look_back(marked)
        cached = apply_model(batch.bundle, look_back).persist()
        cleanup.callback(cached.unpersist)
        return look_back, cached

    with ExitStack() as cleanup:
        look_back, cached = run_both(check_input, plan)[1]
        rows = as_stored(batch.job.run, batch.bundle, cached, batch.day)
        if unless_equal is not None:
            rows = rows.join(unless_equal, ["id", "score"], "left_anti")
        groups = _count_by_day_and_warning(rows)
        count = sum(group.rows for group in groups) if unless_equal is None else cached.count()
        stop_if_changed(batch.table, count, expected)
        check_history(batch, look_back)
        if not look_back.census:  # Which has seen every id.
            _check_ids(batch, cached)
        yield _summarise(batch, rows, groups, selected)


def asked_days(
    batch: SelectedRows, store: ScoreStore, model: PinnedModel, days: Collection[date]
) -> list[date]:
    """The days whose stored scores go if their rows are gone, given those that have rows.

    Without a time of their own, rows are only filed under --date, and that asks for no day.
    """
    selection, schema = batch.selection, batch.bundle.input_schema
    if not selection.replace:
        return sorted(days) if selection.label != ALL and is_dated(schema) else []
    if not schema.time:
        return [batch.undated_day]
    period = selection.period
    return sorted(
        {
            stored.day
            for stored in store.stored_days(model.table)
            if selection.covers(stored.day)
            if period.start or stored.day >= min(days, default=date.max)
            if period.until or stored.day <= max(days, default=date.min)
        }
    )


def write_scores(
    batch: SelectedRows,
    store: ScoreStore,
    model: PinnedModel,
    new: NewScores,
    days: Collection[date],
    gone: DataFrame | None = None,
) -> None:
    job, replace = batch.job, batch.selection.replace
    withdrawal = Withdrawal(days, gone, job.config.gates.max_withdrawn_share, replace)
    removed = store.write(model.table, new, withdrawal)
    withdrawn, doubled, moved = removed["withdrawn"], removed["doubled"], removed["moved"]
    job.run.counts |= {"scored": new.count, "withdrawn": withdrawn + doubled}
    kept = f" They are kept in {SHADOW}." * (model.table == IN_FORCE)
    if withdrawn:
        job.note(f"Withdrew {withdrawn:,} scores whose rows are gone.{kept}")
    if doubled:
        job.note(f"Withdrew {doubled:,} scores of these rows from other sources.{kept}")
    if moved:
        job.note(f"{moved:,} rows have moved to another day, and have new scores.{kept}")


def _count_by_day_and_warning(rows: DataFrame) -> list[Row]:
    grouped = rows.groupBy("score_date", F.slice("warnings", 1, 1)[0].alias("warning"))
    return grouped.agg(F.count("*").alias("rows"), F.min("id"), F.max("id")).collect()


def _summarise(
    batch: SelectedRows, rows: DataFrame, groups: list[Row], selected: Mapping[date, int] | None
) -> NewScores:
    by_day: Counter[date] = Counter()
    for day, _, count, *_ in groups:
        by_day[day] += count
    check_warnings(
        batch.job, selected or by_day, [tuple(group[:3]) for group in groups if group.warning]
    )
    extremes = [name for group in groups for name in group[3:]] or [""]
    return NewScores(
        rows,
        batch.bundle.version,
        by_day,
        id_range=(min(extremes), max(extremes)),
        dated=is_dated(batch.bundle.input_schema),
        own_ids=batch.table.schema.id is not None,
    )


def _check_ids(batch: SelectedRows, rows: DataFrame) -> None:
    if batch.table.schema.id and (duplicate := ids.find_duplicate(rows, _number_or_hash())):
        raise batch.table.repeated_id(*duplicate)


def _number_or_hash() -> F.Column:
    # A cast that fails is slow, so only digits are cast.
    digits = f"length({ID}) < 19 AND trim(BOTH '0123456789' FROM {ID}) = ''"
    return F.expr(f"IF({digits}, try_cast({ID} AS BIGINT), xxhash64({ID}))")

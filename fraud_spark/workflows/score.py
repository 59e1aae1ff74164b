"""`score`: write the scores of the selected rows, in place of an earlier run's on the same days."""

from dataclasses import dataclass
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.table import Counts, Table, read_table
from fraud_spark.errors import BadInput, GateFailed
from fraud_spark.names import ID, INPUT_HASH, REASONS, SCORE, TIME
from fraud_spark.store.bundle import Bundle
from fraud_spark.store.scores import Held, Scores
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.reading import accounted, stop_on_rejects, store_rejects
from fraud_spark.workflows.scoring_rows import check_assumptions, look_back, scored, with_history
from fraud_spark.workflows.selection import Selection


@dataclass(frozen=True)
class Scored:
    """What `score` stored, for an evaluation in the same job."""

    table: Table
    days: list[date]
    stored_in: str


def score(
    job: Job, selection: Selection, bundle: Bundle | None = None, allow_empty: bool = False
) -> Scored | None:
    registry, config = job.warehouse.registry, job.config
    # Both are read once, so a promotion during the job changes nothing in it.
    champion = registry.champion()
    bundle = bundle or registry.load(selection.model or champion)
    check_assumptions(config, bundle)
    source = selection.source_name(job)
    job.run.source, job.run.period, job.run.model_version = source, selection.label, bundle.version
    stored, in_force = Scores(job.warehouse, source), bundle.version == champion
    target = "scores" if in_force else "shadow_scores"
    span = selection.span(config, bundle.layout)
    day = F.to_date(TIME) if bundle.layout.time else F.lit(selection.undated_day(config))

    with job.step("Reading rows to score"):
        table = read_table(
            job.spark, config, origin=selection.input, layout=bundle.layout, span=span
        )
        counts = accounted(job, table)
        stop_on_rejects(job, table, counts, source, selection.label)
        days = _rows_by_day(
            table, counts, day, None if bundle.layout.time else selection.undated_day(config)
        )
        if not allow_empty:
            _stop_if_short(job, selection, counts, days, dated=bool(bundle.layout.time))
        if not days:
            return job.note("There are no rows to score, so nothing was written.")
        held = stored.held("scores", list(days)) if in_force else []
        if selection.label == "all" and bundle.layout.time:
            _stop_if_wiping(days, held)

    with job.step("Scoring"):
        whole = selection.input is None and span[0] is None
        past = (
            None if whole else look_back(job, bundle, counts, None if selection.input else span[0])
        )
        rows = with_history(job, bundle, table, counts, past, F.lit(True))
        output = _score_rows(
            job, scored(rows, bundle, [ID, TIME, INPUT_HASH]), bundle, day, len(days)
        )
        store_rejects(job, table, counts, source, selection.label)
        if in_force:
            stored.put_in_force(output, bundle.version, list(days), held)
        else:
            stored.put_in_shadow(output, bundle.version, list(days))
    job.run.counts["scored"] = sum(days.values())
    when = f"{min(days)} to {max(days)}" if len(days) > 1 else str(min(days))
    job.terminal.say(
        f"Scored {sum(days.values()):,} rows ({when}) with model {bundle.version} into "
        f"{job.warehouse.table(target).place}."
    )
    return Scored(table, list(days), target)


def _rows_by_day(
    table: Table, counts: Counts, day: Column, undated: date | None
) -> dict[date, int]:
    if undated:
        return {undated: counts.usable} if counts.usable else {}
    return dict(sorted(table.rows.groupBy(day).count().collect()))


def _stop_if_short(
    job: Job, selection: Selection, counts: Counts, days: dict[date, int], dated: bool
) -> None:
    least = job.config.gates.min_rows
    if not counts.rows_in and selection.label == "all":
        raise BadInput(
            f"The input {selection.input or job.config.input.path or job.config.input.table} is empty: it has no rows."
        )
    period = selection.period
    asked = []
    if dated and period.start and period.until:
        asked = [
            date.fromordinal(n) for n in range(period.start.toordinal(), period.until.toordinal())
        ]
    short = [day for day in asked if days.get(day, 0) < least]
    if short or counts.usable < least:
        what = (
            f"{short[0]} has {days.get(short[0], 0):,}"
            if short
            else f"The selection has {counts.usable:,}"
        )
        more = f", and {len(short) - 1} more days are short too" if len(short) > 1 else ""
        raise GateFailed(
            f"{what} rows, under gates.min_rows ({least:,}){more}. If the data is all there, "
            "run again with --allow-empty."
        )


def _stop_if_wiping(days: dict[date, int], held: list[Held]) -> None:
    """A stray row dated last week must not take the place of that whole day."""
    for old in held:
        if days[old.day] < old.rows / 2:
            raise GateFailed(
                f"The input has {days[old.day]:,} rows dated {old.day}, which would replace the "
                f"{old.rows:,} stored for that day. Name the days to score with --date or "
                "--from and --until, or store these rows beside the others with --source."
            )


def _score_rows(job: Job, rows: DataFrame, bundle: Bundle, day: Column, days: int) -> DataFrame:
    output = rows.select(
        F.col(ID).alias("id"),
        F.col(TIME).alias("event_time"),
        F.col(SCORE).alias("score"),
        (F.col(SCORE) >= bundle.alert_threshold).alias("alert"),
        F.col(REASONS).alias("reasons"),
        F.lit(bundle.version).alias("model_version"),
        F.lit(job.run.source).alias("source"),
        F.lit(job.run.run_id).alias("run_id"),
        F.col(INPUT_HASH).alias("input_hash"),
        day.alias("score_date"),
    )
    # Otherwise every task leaves a small file in every day.
    return output.repartition("score_date") if days > 1 else output

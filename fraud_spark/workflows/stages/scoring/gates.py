"""What stops `score` before it writes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.sources.scan import reading
from fraud_spark.errors import BadInput, GateFailed
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.evaluation.monitoring.broken_input import find_broken_columns, find_emptied_columns
from fraud_spark.features.columns import model_inputs
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.row_warnings import SHORT_HISTORY
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.reading import stop_on_lacking_file
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows
from fraud_spark.workflows.stages.scoring.table_gates import check_tables

_MIN_WARNINGS = 10


def stop_if_short(batch: SelectedRows, days: Mapping[date, int]) -> None:
    """A day that was asked for and is not there means that an upstream load has not landed."""
    counts, minimum = batch.counts, batch.job.config.gates.min_rows
    if not counts.rows_in and batch.selection.label == ALL:
        raise BadInput(f"{batch.table.name} is empty: it has no rows.")
    period, asked = batch.selection.period, range(0)
    if batch.bundle.input_schema.time and period.start and period.until:
        asked = range(period.start.toordinal(), period.until.toordinal())
    short = [day for day in map(date.fromordinal, asked) if days.get(day, 0) < minimum]
    if short or counts.usable < minimum:
        name, rows = (short[0], days.get(short[0], 0)) if short else ("The input", counts.usable)
        more = f", and {len(short) - 1} more days are short too" if len(short) > 1 else ""
        raise GateFailed(
            f"{name} has {rows:,} rows to score, under gates.min_rows ({minimum:,}){more}. "
            "If the data is all there, run again with --allow-empty."
        )


def stop_if_ids_changed(
    batch: SelectedRows, current: DataFrame | None, days: Collection[date] | None
) -> None:
    """Ids that are made from other columns than before would give every row a second score."""
    if batch.table.schema.id or current is None:
        return
    if days is not None:
        current = current.where(F.col("score_date").isin(*days))
    identity = batch.bundle.input_schema.identity
    earlier = stored_bundles(batch.job, current).values()
    if any(bundle.input_schema.identity != identity for bundle in earlier):
        raise BadInput(
            "This table has no ids, and an earlier model made its own from other columns, so its "
            "scores cannot be matched with these rows. Score with --replace, or set columns.id."
        )


def stored_bundles(job: Job, scores: DataFrame) -> dict[str, Bundle]:
    """The model versions among these scores."""
    registry = job.warehouse.registry
    versions = {row[0] for row in scores.select("model_version").distinct().collect()}
    return {name: registry.load(name) for name in versions & set(registry.versions())}


def check_warnings(
    job: Job, rows: Mapping[date, int], warned: Sequence[tuple[date, str, int]]
) -> None:
    """`warned` counts rows by their day and first warning. Each day is judged alone, so that a
    backfill stops where its nights would have. Short history has gates of its own."""
    total: Counter[str] = Counter()
    by_day: dict[date, Counter[str]] = defaultdict(Counter)
    for day, warning, count in warned:
        total[warning] += count
        by_day[day][warning] += count * (warning != SHORT_HISTORY)
    job.run.counts["warnings"] = total.total()
    gates = job.config.gates
    for day, warnings in sorted(by_day.items()) if gates.broken_input else ():
        count = warnings.total()
        if count >= _MIN_WARNINGS and count > gates.max_warning_share * rows[day]:
            raise GateFailed(
                f"The input looks broken: {count:,} of the {rows[day]:,} rows of {day} are "
                f"unlike any in training, over the limit of {gates.max_warning_share:.1%}: "
                f"{_most_common(+warnings)}. Mend it or, if it is right, train again or raise "
                "gates.max_warning_share."
            )
    if total:
        job.note(f"{total.total():,} scores have warnings: {_most_common(total)}.")


def _most_common(warnings: Counter[str]) -> str:
    return "; ".join(f"{text} ({count:,})" for text, count in warnings.most_common(3))


def stop_if_broken(batch: SelectedRows, rows: DataFrame) -> None:
    schema = batch.bundle.input_schema
    inputs = [*schema.numbers, *schema.categories, *schema.entities, *schema.rule_columns]
    inputs += schema.dates
    stop_on_lacking_file(batch.job, batch.table, inputs)
    check_tables(batch, rows)
    if not batch.job.config.gates.broken_input:
        return
    with reading(batch.table.name):
        problems = find_emptied_columns(rows, schema.usually_filled, schema.original_names)
        if columns := model_inputs(schema.numbers, schema.categories):
            problems += find_broken_columns(
                rows.selectExpr(*columns),
                batch.bundle.profile,
                schema.amount,
                schema.original_names,
            )
    if problems:
        more = f"; and {len(problems) - 5} more columns" if len(problems) > 5 else ""
        raise GateFailed(
            f"The input looks broken: {'; '.join(problems[:5])}{more}. Mend it or, if it is right, "
            "set gates.broken_input: false."
        )

"""What stops `score` before it writes."""

from collections.abc import Mapping, Sequence
from datetime import date

from pyspark.sql import DataFrame

from fraud_spark.data.scan import reading
from fraud_spark.errors import BadInput, GateFailed
from fraud_spark.evaluation.breakage import breakages
from fraud_spark.evaluation.slices import ALL
from fraud_spark.features.columns import model_inputs
from fraud_spark.store.scores import Held
from fraud_spark.workflows.batch import SelectedRows


def stop_if_short(batch: SelectedRows, days: Mapping[date, int]) -> None:
    """A day that was asked for and is not there means that an upstream load has not landed."""
    counts, least = batch.counts, batch.job.config.gates.min_rows
    if not counts.rows_in and batch.selection.label == ALL:
        raise BadInput(f"{batch.table.name} is empty: it has no rows.")
    period, asked = batch.selection.period, range(0)
    if batch.bundle.layout.time and period.start and period.until:
        asked = range(period.start.toordinal(), period.until.toordinal())
    short = [day for day in map(date.fromordinal, asked) if days.get(day, 0) < least]
    if short or counts.usable < least:
        name, rows = (short[0], days.get(short[0], 0)) if short else ("The input", counts.usable)
        more = f", and {len(short) - 1} more days are short too" if len(short) > 1 else ""
        raise GateFailed(
            f"{name} has {rows:,} rows to score, under gates.min_rows ({least:,}){more}. "
            "If the data is all there, run again with --allow-empty."
        )


def stop_if_wiping(batch: SelectedRows, days: Mapping[date, int], held: Sequence[Held]) -> None:
    """A stray row dated last week must not take the place of that whole day."""
    if batch.selection.label != ALL or not batch.bundle.layout.time:
        return
    for old in held:
        if days[old.day] < old.rows / 2:
            raise GateFailed(
                f"The input has {days[old.day]:,} rows dated {old.day}, which would replace the "
                f"{old.rows:,} stored for that day. Add them with --new, or name the days to "
                "replace with --date or --from and --until."
            )


def stop_if_broken(batch: SelectedRows, rows: DataFrame) -> None:
    layout = batch.bundle.layout
    columns = model_inputs(layout.numbers, layout.categories)
    if not (columns and batch.job.config.gates.broken_input):
        return
    rows = rows.selectExpr(*columns)
    with reading(batch.table.name):
        found = breakages(rows, batch.bundle.profile, layout.amount, layout.spelt)
    if found:
        more = f"; and {len(found) - 5} more columns" if len(found) > 5 else ""
        raise GateFailed(
            f"The input looks broken: {'; '.join(found[:5])}{more}. Mend it or, if it is right, "
            "set gates.broken_input: false."
        )

"""Stops scoring when a side table has not arrived, or no longer fits the input."""

from datetime import date

from pyspark.sql import DataFrame

from fraud_spark.errors import GateFailed
from fraud_spark.evaluation.monitoring.matches import first_empty_day, first_short_day
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows
from fraud_spark.workflows.stages.side_tables import record_matches


def check_tables(batch: SelectedRows, rows: DataFrame) -> None:
    """`rows` are some of the batch's."""
    job, bundle, limit = batch.job, batch.bundle, batch.job.config.gates.max_match_drop
    batch.events.stop_if_missing(rows, bundle.event_feeds)
    for name, current in record_matches(job, rows).items():
        if (training := bundle.matches.get(name)) is None or limit == 1:
            continue
        if feed := batch.events.feeds.get(name):
            # How many rows have events goes with the day of the week, so only none is a fault.
            day = first_empty_day(training, current, feed.events.active_days)
        else:
            day = first_short_day(training, current, limit)
            day = day or first_empty_day(training, current, current.days)
        if day:
            count, matched = current.days[day]
            when = "" if day == date.min else f" of {day}"
            raise GateFailed(
                f'The table "{name}" has a match for {matched:,} of the {count:,} rows{when} '
                f"({matched / count:.1%}), against {training.expected_rate(day):.1%} in training. "
                "Check that it has landed in full and that its keys are spelled as before or, if "
                "it is right, train again or raise gates.max_match_drop."
            )

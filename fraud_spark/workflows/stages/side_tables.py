"""Reports how many rows found a row in each side table, and stops a job where too few did."""

from collections.abc import Iterable
from datetime import date

from pyspark.sql import DataFrame

from fraud_spark.errors import BadInput, GateFailed
from fraud_spark.evaluation.monitoring.matches import count_matches, first_short_day
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.input_schema import InputSchema, side_column
from fraud_spark.inference.bundle.matches import Matches
from fraud_spark.workflows.job import Job


def record_matches(job: Job, rows: DataFrame) -> dict[str, Matches]:
    by_table = count_matches(rows)
    for name, matches in by_table.items():
        job.run.counts[f"matched_{name}"] = matches.matched
        job.note(
            f"{matches.matched:,} of {matches.rows:,} rows ({matches.matched / matches.rows:.1%}) "
            f'have a match in the table "{name}".'
        )
    return by_table


def training_matches(job: Job, rows: DataFrame, schema: InputSchema) -> dict[str, Matches]:
    by_table = record_matches(job, rows)
    for name, matches in by_table.items():
        table = schema.tables[name]
        if not matches.matched:
            pairs = " and ".join(
                f'"{schema.original_name(key)}" must hold the same values as its '
                f'"{table.original_name(own)}"'
                for key, own in table.key.items()
            )
            dated = ", and a version counts only from its `time` and `delay`" * bool(table.time)
            raise BadInput(
                f"No row of the input has a match in tables.{name}. The input's {pairs}{dated}."
            )
        if schema.time and not table.time:
            job.note(
                f'The table "{name}" has no `time`, so every row sees its values as they are now. '
                "List any that change after a fraud or a default under columns.exclude."
            )
    return by_table


def stop_if_unmatched(job: Job, bundle: Bundle, rows: DataFrame) -> None:
    limit = job.config.gates.max_match_drop
    for name, current in record_matches(job, rows).items():
        training = bundle.matches.get(name)
        if training and (day := first_short_day(training, current, limit)):
            count, matched = current.days[day]
            when = "" if day == date.min else f" of {day}"
            raise GateFailed(
                f'The table "{name}" has a match for {matched:,} of the {count:,} rows{when} '
                f"({matched / count:.1%}), against {training.expected_rate(day):.1%} in training. "
                "Check that it has landed in full and that its keys are spelled as before or, if "
                "it is right, train again or raise gates.max_match_drop."
            )


def check_names(schema: InputSchema, history_features: Iterable[str]) -> None:
    """Features that are made from a column are named like side columns: `card__rate`."""
    made = {
        *history_features,
        *(side_column(name, "rate") for name in schema.categories),
        *(side_column(name, "missing") for name in (*schema.numbers, *schema.categories)),
    }
    for name in schema.inputs:
        if (table := schema.table_of(name)) and name in made:
            raise BadInput(
                f'tables.{table} gives the column "{name}", which is also the name of a feature '
                f"that is made from the input. Give the table another name, such as {table}_table."
            )

"""Reports how many rows found a row in each side table."""

from collections.abc import Iterable

from pyspark.sql import DataFrame

from fraud_spark.config.job import Config
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.monitoring.matches import count_matches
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
            if table.events:
                dated = ", and an event counts only within an aggregate's `window` and `where`"
            raise BadInput(
                f"No row of the input has a match in tables.{name}. The input's {pairs}{dated}."
            )
        if schema.time and not table.time:
            job.note(
                f'The table "{name}" has no `time`, so every row sees its values as they are now. '
                "List any that change after a fraud or a default under columns.exclude."
            )
    return by_table


def check_smote_inputs(schema: InputSchema, config: Config) -> None:
    """`smote` knows an encoded category by the end of its name, and does not interpolate it."""
    listed = [model.steps for model in config.models.values()]
    listed += [steps for axis in config.grid for steps in axis.values()]
    if not any(step.kind == "smote" for steps in listed for step in steps):
        return
    for name in schema.numbers:
        if schema.table_of(name) and name.endswith(("__rate", "__missing")):
            raise BadInput(
                f'smote would take the side column "{name}" for an encoded category. Rename it '
                "in its table."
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

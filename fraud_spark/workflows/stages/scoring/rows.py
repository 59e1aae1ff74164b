"""From an input table to the rows of `scores`: add history as in training, apply the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config.job import Config
from fraud_spark.data.labels.maturity import with_label_times
from fraud_spark.data.schema.aggregates import condition_name
from fraud_spark.data.table import InputTable
from fraud_spark.errors import BadInput
from fraud_spark.features.history.census import Census
from fraud_spark.features.history.frame import add_history
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.models.scoring import score_rows
from fraud_spark.runtime.accumulators import TaskResults
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.store.runs import Run
from fraud_spark.workflows.stages.label_sources import for_scoring

TO_SCORE = "_to_score"


@dataclass(frozen=True)
class LookBack:
    """The rows to score, with those that their history is built from and their labels' times."""

    rows: DataFrame
    tables: Sequence[InputTable] = ()
    """Those of the earlier rows."""
    census: TaskResults[Census] | None = None
    """Of all these rows, once their history has been computed."""


def assumptions(config: Config, uses_labels: bool = True) -> dict[str, str | None]:
    """The settings that change what a feature means."""
    timing = {
        "label_delay": config.label_delay,
        "label_horizon": config.label_horizon,
        "labels.mature_after": config.labels.mature_after if config.labels else None,
    }
    return {"timezone": config.timezone} | (timing if uses_labels else {})


def check_assumptions(config: Config, bundle: Bundle) -> None:
    current = assumptions(config)
    for setting, trained in bundle.assumes.items():
        if current[setting] != trained:
            raise BadInput(
                f"Model {bundle.version} was trained with {setting}: {trained or 'unset'}, but the "
                f"config says {current[setting] or 'unset'}. Use the same setting, or train again."
            )


def history_columns(bundle: Bundle) -> list[str]:
    """What the look-back's rows need of the input, apart from the amount."""
    if bundle.history is None:
        return []
    plan = bundle.history.of_input
    conditions = (condition_name(feature.name) for feature in plan.declared)
    return [*plan.columns, *(name for name in conditions if name in bundle.input_schema.derived)]


def with_look_back(
    config: Config,
    bundle: Bundle,
    rows: DataFrame,
    earlier: Sequence[InputTable] = (),
    others: Sequence[InputTable] = (),
) -> LookBack:
    """The rows have a TO_SCORE mark. The `earlier` ones are of the same table, and `others` may
    hold these same rows too."""
    if not (bundle.history and bundle.history.lookback_micros):
        return LookBack(rows)
    has_ids = names.ID_KEY in rows.columns
    for table in earlier:
        rows = rows.unionByName(_as_context(table), allowMissingColumns=True)
        if bool(table.schema.id) != has_ids:
            rows = rows.drop(names.ID_KEY)
    for table in others:
        rows = _merge(rows, _as_context(table))
    config = for_scoring(config, bundle)
    wait = bundle.history.label_wait_seconds
    rows = with_label_times(rows, config, bundle.input_schema.time_unit, wait)
    census: TaskResults[Census] = TaskResults(rows.sparkSession)
    return LookBack(checkpoint(rows) if others else rows, [*earlier, *others], census)


def with_history(bundle: Bundle, look_back: LookBack) -> DataFrame:
    """The rows to score, with their history features. They come with those of events tables."""
    plan, rows, wanted = bundle.history, look_back.rows, F.col(TO_SCORE)
    if plan is None:
        return rows.where(wanted)
    return add_history(rows, plan.of_input, wanted, census=look_back.census)


def apply_model(bundle: Bundle, look_back: LookBack) -> DataFrame:
    """The rows to score have their input hash."""
    keep = [names.ID, names.TIME, names.INPUT_HASH, *_kept(look_back.rows)]
    return score_rows(with_history(bundle, look_back), bundle, keep)


def as_stored(run: Run, bundle: Bundle, rows: DataFrame, day: Column) -> DataFrame:
    """Scored rows with the columns of the `scores` table."""
    columns = {
        "id": F.col(names.ID),
        "event_time": F.col(names.TIME),
        "score": F.col(names.SCORE),
        "alert": F.col(names.ALERT),
        "reasons": F.col(names.REASONS),
        "warnings": F.col(names.WARNINGS),
        "model_version": F.lit(bundle.version),
        "source": F.lit(run.source),
        "run_id": F.lit(run.run_id),
        "input_hash": F.col(names.INPUT_HASH),
        "score_date": day,
    }
    for name in _kept(rows):
        plain = name.removeprefix(names.KEPT)
        columns[f"input_{plain}" if plain in columns else plain] = F.col(name)
    return rows.select(*(column.alias(name) for name, column in columns.items()))


def _kept(rows: DataFrame) -> list[str]:
    return [name for name in rows.columns if name.startswith(names.KEPT)]


def _as_context(table: InputTable) -> DataFrame:
    return table.rows_and_faults().withColumn(TO_SCORE, F.lit(False))


def _merge(new: DataFrame, past: DataFrame) -> DataFrame:
    """Each id once. A new row replaces its stored self, but takes a label that only that has."""
    new, past = new.drop(names.ID_KEY), past.drop(names.ID_KEY)  # Each table has keys of its own.
    outcome = (names.LABEL, names.OUTCOME_TIME, names.RUNNING)
    known = past.groupBy(names.ID, names.TIME).agg(F.max(F.struct(*outcome)).alias("_stored"))
    unlabelled = F.col(names.LABEL).isNull() & F.col("_stored").isNotNull()
    kept = {n: F.when(unlabelled, F.col("_stored")[n]).otherwise(F.col(n)) for n in outcome}
    completed = new.join(known, [names.ID, names.TIME], "left").withColumns(kept).drop("_stored")
    rest = past.join(new.dropna(subset=names.TIME), names.ID, "left_anti")
    return completed.unionByName(rest, allowMissingColumns=True)

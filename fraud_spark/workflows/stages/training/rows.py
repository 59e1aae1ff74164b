"""From an input table to split rows of model inputs: read, label, add history, split."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.periods import longest_seconds, seconds
from fraud_spark.data.extra_columns import evaluation_columns, evaluation_sql, split_columns
from fraud_spark.data.labels.maturity import label_delay_of, mature_labels, with_label_times
from fraud_spark.data.sources import pruning
from fraud_spark.data.sources.scan import reading
from fraud_spark.data.splitting.split import Split, split_by_hash, split_by_time, split_unlabelled
from fraud_spark.data.table import InputTable, RowCounts, read_table
from fraud_spark.errors import CAUTION, BadInput
from fraud_spark.evaluation.monitoring.feeds import count_feeds
from fraud_spark.evaluation.thresholds.policy import check_roles
from fraud_spark.features.columns import beside_inputs, categories_of, model_inputs, numbers_of
from fraud_spark.features.history.defaults import plan_history
from fraud_spark.features.history.frame import add_history
from fraud_spark.features.sample import sort_by_hash
from fraud_spark.inference.bundle.feeds import Feeds
from fraud_spark.inference.bundle.history_plan import HistoryPlan
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.inference.predictors.rules import Condition
from fraud_spark.models.scoring import with_conditions
from fraud_spark.models.training.resources import rows_that_fit, workers_for
from fraud_spark.models.training.specs import ModelSpecs
from fraud_spark.names import AMOUNT, FOLD, GROUP, ID, INPUT_HASH, LABEL, OUTCOME_TIME, PART, TIME
from fraud_spark.runtime.clock import to_micros
from fraud_spark.runtime.cluster import task_slots
from fraud_spark.runtime.frames import checkpoint, partition_count
from fraud_spark.runtime.threads import run_both
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.reading import count_rows, stop_if_empty, stop_on_rejects
from fraud_spark.workflows.stages.row_hashes import with_input_hash
from fraud_spark.workflows.stages.training.rules import conditions_of

RATE_SHIFT = 2
_NO_LABEL = (
    "columns.label is required, or `labels` for a table of reported frauds. With no labels yet, "
    "list only kinds that need none under `models`, such as isolation_forest."
)


@dataclass(frozen=True)
class TrainingRows:
    rows: DataFrame
    table: InputTable
    counts: RowCounts
    split: Split
    history: HistoryPlan | None
    conditions: dict[str, Condition]
    most_rows: int
    """That one fit can take."""
    ordered: bool
    """False where the rows outnumber the samples of all the fits, which are then ordered alone."""
    feeds: Feeds | None

    @property
    def schema(self) -> InputSchema:
        return self.table.schema


def training_rows(job: Job, models: ModelSpecs, origin: DataFrame | None = None) -> TrainingRows:
    config = job.config
    if models.needs_labels and not (config.columns.label or config.labels):
        raise BadInput(_NO_LABEL)
    with job.step("Reading"):
        extras = [*evaluation_columns(config), *split_columns(config)]
        table = read_table(job.spark, config, origin=origin, extras=extras)
        schema = table.schema
        _check_roles(config, schema)
        counts = count_rows(job, table, "training_" if job.run.job == "run" else "")
        stop_on_rejects(job, table, counts, config.name)
        has_labels = bool(models.needs_labels or config.labels or counts.bad or counts.good)
        _check_classes(config, table, counts, has_labels)
        history = _plan(job, schema, has_labels)
        if not (schema.numbers or schema.categories or history):
            raise BadInput(
                "The table has no column that could be a feature. List one under columns.features, "
                "or give its kind in columns.types."
            )
        conditions = conditions_of(models.specs, schema, history)
        read = checkpoint(table.rows) if table.costly else table.rows
        # History takes each label as it arrived; training takes only those that have settled.
        arrived = with_label_times(read, config, schema.time_unit)
        labelled, feeds = run_both(
            lambda: mature_labels(arrived, config, schema.time_unit, whole=True),
            lambda: count_feeds(arrived) if history and history.lookback_micros else None,
        )
        job.note(*labelled.notes)
        full_history = None
        if history and feeds:  # A few misdated rows do not make the table older.
            begins = to_micros(feeds.rows.active_days[0], config.timezone)
            full_history = max(begins, counts.first_micros or begins) + history.lookback_micros
        split = _split(labelled.rows, config, schema, counts, has_labels, full_history)
    with job.step("Building history" if history else "Preparing rows"):
        rows = _model_rows(labelled.rows, schema, split, history, conditions, counts.usable)
        columns = len(numbers_of(rows)) + len(categories_of(rows))
        most_rows = config.max_fit_rows or rows_that_fit(job.spark, columns)
        slots = task_slots(job.spark)
        fits = len(split.folds.sizes) + 1 if split.out_of_fold else 1
        if ordered := split.train.rows <= fits * most_rows:
            rows = sort_by_hash(rows, workers_for(job.spark, split.train.rows, config.workers))
        elif not (history and history.entity_features) and partition_count(read) < slots:
            rows = rows.repartition(slots, ID)  # Entity history would have spread them already.
        with reading(table.name):
            rows = checkpoint(rows)
    _describe(job, rows, counts, split, schema)
    return TrainingRows(rows, table, counts, split, history, conditions, most_rows, ordered, feeds)


def _check_roles(config: Config, schema: InputSchema) -> None:
    needs_time = {
        "labels": config.labels,
        "label_horizon": config.label_horizon,
        "label_delay": config.label_delay,
        "columns.entities": schema.entities,
        "split.cross_validation: rolling": config.split.cross_validation == "rolling",
    }
    for setting, given in needs_time.items():
        if given and not schema.time:
            raise BadInput(f"{setting} needs columns.time, the time of each event.")
    check_roles(config.alerts, has_time=bool(schema.time), has_amount=bool(schema.amount))
    if config.columns.test and schema.time:
        raise BadInput(
            "columns.test cannot be used with columns.time, where test rows must come after "
            "training rows. Give split.test a range."
        )
    if config.labels and not schema.id:
        raise BadInput("labels needs columns.id, the column that labels.key refers to.")


def _check_classes(config: Config, table: InputTable, counts: RowCounts, has_labels: bool) -> None:
    stop_if_empty(table, counts)
    if not has_labels:
        alerts = config.alerts
        if alerts.precision or alerts.false_positive_rate or alerts.lowest_cost:
            raise BadInput("Without labels, the only target under `alerts` can be per_day.")
    elif not config.labels and not (counts.bad and (counts.good or config.label_horizon)):
        name = table.schema.original_names.get(table.schema.label or "", config.columns.label)
        raise BadInput(
            f'The label "{name}" marks {counts.bad:,} rows bad and {counts.good:,} good. '
            "Training needs both classes."
        )


def _plan(job: Job, schema: InputSchema, has_labels: bool) -> HistoryPlan | None:
    if not schema.time:
        return None
    wait = label_delay_of(job.config) if has_labels else None
    if schema.entities and wait is None and has_labels:
        job.note(
            "No feature uses past labels. Set label_delay (7d, say) to gain each entity's known "
            "fraud counts and rates."
        )
    return plan_history(
        job.config.history,
        entities=schema.entities,
        has_amount=schema.amount is not None,
        label_wait_seconds=longest_seconds(wait) if wait else None,
    )


def _split(
    rows: DataFrame,
    config: Config,
    schema: InputSchema,
    counts: RowCounts,
    has_labels: bool,
    full_history: int | None,
) -> Split:
    if not has_labels:
        return split_unlabelled(rows, config, schema.time_unit, bool(schema.time))
    if counts.first_micros is None or counts.last_micros is None:
        return split_by_hash(rows, config)
    extent = counts.first_micros, counts.last_micros
    return split_by_time(rows, config, extent, schema.time_unit, full_history)


def _model_rows(
    rows: DataFrame,
    schema: InputSchema,
    split: Split,
    history: HistoryPlan | None,
    conditions: dict[str, Condition],
    count: int,
) -> DataFrame:
    rows = rows.withColumns(split.columns())
    # Spark would copy the label and the id into this filter, and work them out several times.
    wanted = F.lit(True) if split.train.rows + split.test.rows == count else F.col(PART).isNotNull()
    numbers = schema.numbers
    if history:
        start, until = split.span
        reach = pruning.within(F.col(TIME), ((start or 0) - history.lookback_micros, until))
        rows, numbers = add_history(rows.where(reach), history, wanted), numbers + history.features
    kept = [ID, TIME, LABEL, AMOUNT, OUTCOME_TIME, INPUT_HASH, *({GROUP} & set(rows.columns))]
    own = [*beside_inputs([*kept, *conditions]), PART, FOLD, *evaluation_sql(rows, schema)]
    rows = with_conditions(with_input_hash(rows.where(wanted), schema), conditions)
    return rows.selectExpr(*own, *model_inputs(numbers, schema.categories))


def _describe(
    job: Job, rows: DataFrame, counts: RowCounts, split: Split, schema: InputSchema
) -> None:
    sizes, unused = split.folds.sizes, counts.usable - split.train.rows - split.test.rows
    if split.has_labels:
        scheme = f"{job.config.split.cross_validation or ''} folds".strip()
        fitting = f"{split.train}, validating on {len(sizes)} {scheme} of them"
        if not split.out_of_fold:
            fitting = f"{split.train - sizes[0]}, validating on another {sizes[0]}"
        test = f"Testing on {split.test}." if split.test.rows else "No test rows."
        rest = f" {unused:,} rows have no label or lie outside both parts." if unused else ""
        job.note(f"Training on {fitting}. {test}{rest}")
    else:
        job.note(f"Training on {split.train.rows:,} rows without labels.")
    job.note(*split.notes)
    if split.test.bad:
        before, after = (part.bad / part.rows for part in (split.train, split.test))
        if not 1 / RATE_SHIFT < after / before < RATE_SHIFT:
            job.note(
                f"{CAUTION}The bad rate moves from {before:.2%} in training to {after:.2%} in "
                "the test rows. Precision follows it, and the scores are calibrated to the first."
            )
    if schema.time_unit and (split.span[0] or 0) < seconds("1y") * 1_000_000:
        job.note(f"The time column counts {schema.time_unit}s, so its dates start at 1970-01-01.")
    job.run.counts |= {"train": split.train.rows, "test": split.test.rows}
    dated = job.config.columns.outcome_time or job.config.input.profile
    if dated and split.test_start is not None and not job.config.label_horizon:
        later = (F.col(PART) == "train") & (F.unix_micros(OUTCOME_TIME) > split.test_start)
        if count := rows.where(later).count():
            job.note(
                f"{CAUTION}The outcomes of {count:,} training loans postdate the first test loan, "
                "so no lender could have had this model then. Set label_horizon (12m, say) for a "
                "test that one could have run."
            )

"""From an input table to split rows of model inputs: read, label, add history, split."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.config.job import Config
from fraud_spark.config.periods import seconds
from fraud_spark.data import spans
from fraud_spark.data.extras import measured_columns, measures_of
from fraud_spark.data.labels import label_wait, settled_labels, with_arrivals
from fraud_spark.data.layout import Layout
from fraud_spark.data.split import Split, split_by_hash, split_by_time
from fraud_spark.data.table import Counts, Table, read_table
from fraud_spark.errors import CAUTION, BadInput
from fraud_spark.evaluation.policy import check_roles
from fraud_spark.features.columns import model_inputs
from fraud_spark.features.history import HistoryPlan, add_history, plan_history
from fraud_spark.models.cluster import workers_for
from fraud_spark.names import AMOUNT, FOLD, ID, INPUT_HASH, LABEL, OUTCOME_TIME, PART, TIME
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.reading import accounted, stop_on_rejects
from fraud_spark.workflows.seen import with_input_hash

RATE_SHIFT = 2


@dataclass(frozen=True)
class TrainingRows:
    rows: DataFrame
    table: Table
    counts: Counts
    split: Split
    history: HistoryPlan | None

    @property
    def layout(self) -> Layout:
        return self.table.layout


def training_rows(job: Job, origin: DataFrame | None = None) -> TrainingRows:
    config = job.config
    if not (config.columns.label or config.labels):
        raise BadInput("columns.label is required, or `labels` for a table of reported frauds.")
    with job.step("Reading"):
        table = read_table(job.spark, config, origin=origin, extras=measured_columns(config))
        layout = table.layout
        _check_roles(config, layout)
        counts = accounted(job, table, "training_" if job.run.job == "run" else "")
        stop_on_rejects(job, table, counts, config.name)
        _check_classes(config, table, counts)
        history = _plan(job, layout)
        if not (layout.numbers or layout.categories or history):
            raise BadInput("The table has no column that could be a feature.")
        rows = session.materialised(table.rows) if table.costly else table.rows
        # History takes each label as it arrived; training takes only those that have settled.
        labelled = settled_labels(
            with_arrivals(rows, config, layout.time_unit), config, layout.time_unit, whole=True
        )
        job.note(*labelled.notes)
        split = _split(labelled.rows, config, layout, counts)
    with job.step("Building history" if history else "Preparing rows"):
        workers = workers_for(job.spark, split.train.rows, config.workers)
        rows = _model_rows(labelled.rows, layout, split, history, workers)
    _describe(job, rows, counts, split, layout)
    return TrainingRows(rows, table, counts, split, history)


def _check_roles(config: Config, layout: Layout) -> None:
    needs_time = {
        "labels": config.labels,
        "label_horizon": config.label_horizon,
        "label_delay": config.label_delay,
        "columns.entities": layout.entities,
    }
    for setting, given in needs_time.items():
        if given and not layout.time:
            raise BadInput(f"{setting} needs columns.time, the time of each event.")
    check_roles(config.alerts, has_time=bool(layout.time), has_amount=bool(layout.amount))
    if config.labels and not layout.id:
        raise BadInput("labels needs columns.id, the column that labels.key refers to.")


def _check_classes(config: Config, table: Table, counts: Counts) -> None:
    if not counts.usable:
        cause = " that pass input.where" if counts.filtered else ""
        raise BadInput(f"{table.name} is empty: it has no rows{cause}.")
    if not config.labels and not (counts.bad and (counts.good or config.label_horizon)):
        name = table.layout.spelt.get(table.layout.label or "", config.columns.label)
        raise BadInput(
            f'The label "{name}" marks {counts.bad:,} rows bad and {counts.good:,} good. '
            "Training needs both classes."
        )


def _plan(job: Job, layout: Layout) -> HistoryPlan | None:
    if not layout.time:
        return None
    wait = label_wait(job.config)
    if layout.entities and wait is None:
        job.note(
            "No feature uses past labels. Set label_delay (7d, say) to gain each entity's known "
            "fraud counts and rates."
        )
    return plan_history(
        job.config.history,
        entities=layout.entities,
        has_amount=layout.amount is not None,
        label_wait_seconds=seconds(wait) if wait else None,
    )


def _split(rows: DataFrame, config: Config, layout: Layout, counts: Counts) -> Split:
    if counts.first_micros is None or counts.last_micros is None:
        return split_by_hash(rows, config)
    return split_by_time(rows, config, (counts.first_micros, counts.last_micros), layout.time_unit)


def _model_rows(
    rows: DataFrame, layout: Layout, split: Split, history: HistoryPlan | None, workers: int
) -> DataFrame:
    rows = rows.withColumns(split.columns())
    wanted, numbers = F.col(PART).isNotNull(), layout.numbers
    if history:
        start, until = split.span
        reach = spans.within(F.col(TIME), ((start or 0) - history.lookback_micros, until))
        rows, numbers = add_history(rows.where(reach), history, wanted), numbers + history.features
    kept = [
        ID,
        TIME,
        LABEL,
        AMOUNT,
        OUTCOME_TIME,
        PART,
        FOLD,
        INPUT_HASH,
        *measures_of(rows, layout),
    ]
    rows = with_input_hash(rows.where(wanted), layout).selectExpr(
        *kept, *model_inputs(numbers, layout.categories)
    )
    # Row sampling in the models follows row order. This order depends on the ids alone.
    return session.materialised(rows.repartition(workers, ID).sortWithinPartitions(F.xxhash64(ID)))


def _describe(job: Job, rows: DataFrame, counts: Counts, split: Split, layout: Layout) -> None:
    validation = (
        f"{len(split.folds)} folds of them" if split.out_of_fold else f"{split.folds[0]} of them"
    )
    test = f"Testing on {split.test}." if split.test.rows else "No test rows."
    unused = counts.usable - split.train.rows - split.test.rows
    rest = f" {unused:,} rows have no label or lie outside both parts." if unused else ""
    job.note(f"Training on {split.train}, validating on {validation}. {test}{rest}", *split.notes)
    if split.test.bad:
        before, after = (part.bad / part.rows for part in (split.train, split.test))
        if not 1 / RATE_SHIFT < after / before < RATE_SHIFT:
            job.note(
                f"{CAUTION}The bad rate moves from {before:.2%} in training to {after:.2%} in "
                "the test rows. Precision follows it, and the scores are calibrated to the first."
            )
    if layout.time_unit and (split.span[0] or 0) < seconds("1y") * 1_000_000:
        job.note(f"The time column counts {layout.time_unit}s, so its dates start at 1970-01-01.")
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

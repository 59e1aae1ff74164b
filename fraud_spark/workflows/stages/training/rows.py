"""Splits a feature table, and computes the rows of that split once for all its fits."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.periods import seconds
from fraud_spark.data.sources.scan import reading
from fraud_spark.data.splitting.split import Split, split_by_hash, split_by_time, split_unlabelled
from fraud_spark.data.table import RowCounts
from fraud_spark.errors import CAUTION
from fraud_spark.features.automatic.code_tables import CodePlan
from fraud_spark.features.columns import categories_of, numbers_of
from fraud_spark.features.sample import sort_by_hash
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.models.training.resources import rows_that_fit, sorts_all_rows, workers_for
from fraud_spark.names import ID, OUTCOME_TIME, PART
from fraud_spark.runtime.cluster import task_slots
from fraud_spark.runtime.frames import checkpoint, partition_count
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.training.features import FeatureTable

RATE_SHIFT = 2


@dataclass(frozen=True)
class TrainingRows:
    """`rows` are model inputs, with their part and fold."""

    rows: DataFrame
    features: FeatureTable
    split: Split
    most_rows: int
    """That one fit can take."""
    refit: "TrainingRows | None" = None
    """The same rows under `split.refit`."""
    codes: CodePlan = field(default_factory=CodePlan)
    """The features that each fit adds to them."""

    def as_raced(
        self, unused: Collection[str], dates: Mapping[str, str], codes: CodePlan
    ) -> "TrainingRows":
        rows, features = self.rows.drop(*unused), self.features.without(unused, dates)
        refit = self.refit and self.refit.as_raced(unused, dates, codes)
        return replace(self, rows=rows, features=features, refit=refit, codes=codes)


def split_features(features: FeatureTable, config: Config) -> Split:
    rows, schema, counts = features.labelled, features.schema, features.counts
    if not features.has_labels:
        return split_unlabelled(rows, config, schema.time_unit, bool(schema.time))
    if counts.first_micros is None or counts.last_micros is None:
        return split_by_hash(rows, config)
    extent = counts.first_micros, counts.last_micros
    return split_by_time(rows, config, extent, schema.time_unit, features.full_history_from)


def training_rows(job: Job, features: FeatureTable, split: Split) -> TrainingRows:
    config, history, slots = job.config, features.history, task_slots(job.spark)
    with job.step("Building history" if history and history.entity_features else "Preparing rows"):
        # Spark would copy the label and the id into this filter, and work them out several times.
        # `beside_inputs` says what that costs.
        widest = split.refit if split.refit and split.refits_on_test else split
        takes_all = widest.train.rows + widest.test.rows == features.counts.usable
        wanted = F.lit(True) if takes_all else widest.columns()[PART].isNotNull()
        rows = features.select(wanted, split.span).withColumns(split.columns())
        columns = len(numbers_of(rows)) + len(categories_of(rows))
        most_rows = config.max_fit_rows or rows_that_fit(job.spark, columns)
        is_spread = history and history.entity_features  # By the shuffles of entity history.
        if sorts_all_rows(split, most_rows):
            rows = sort_by_hash(rows, workers_for(job.spark, split.train.rows, config.workers))
        elif not is_spread and partition_count(features.as_read) < slots:
            rows = rows.repartition(slots, ID)
        with reading(features.table.name):
            rows = checkpoint(rows)
    _describe(job, rows, features.counts, split, features.schema)
    if not (whole := split.refit):
        return TrainingRows(rows, features, split, most_rows)
    refit = TrainingRows(rows.withColumns(whole.columns()), features, whole, most_rows)
    return TrainingRows(rows.where(F.col(PART).isNotNull()), features, split, most_rows, refit)


def _describe(
    job: Job, rows: DataFrame, counts: RowCounts, split: Split, schema: InputSchema
) -> None:
    sizes, unused = split.folds.sizes, counts.usable - split.train.rows - split.test.rows
    if split.has_labels:
        scheme = f"{job.config.split.cross_validation or ''} folds".strip()
        fitting = f"{split.train}, validating on {len(sizes)} {scheme} of them"
        if not split.out_of_fold:
            fitting = f"{split.fitted}, validating on another {sizes[0]}"
        test = f"Testing on {split.test}." if split.test.rows else "No test rows."
        rest = f" {unused:,} rows have no label or lie outside both parts." if unused else ""
        job.note(f"Training on {fitting}. {test}{rest}")
    else:
        job.note(f"Training on {split.train.rows:,} rows without labels.")
    job.note(*split.notes)
    if split.test.bad:
        train_rate, test_rate = (part.bad / part.rows for part in (split.train, split.test))
        if not 1 / RATE_SHIFT < test_rate / train_rate < RATE_SHIFT:
            job.note(
                f"{CAUTION}The bad rate moves from {train_rate:.2%} in training to "
                f"{test_rate:.2%} in the test rows. Precision follows it, and the scores are "
                "calibrated to the first."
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

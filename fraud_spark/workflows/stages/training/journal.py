"""Finds the earlier trials of the very same search."""

from hashlib import sha256

from pyspark.sql import functions as F

from fraud_spark.models.training.specs import ModelSpec, model_specs
from fraud_spark.names import FOLD, INPUT_HASH, LABEL, PART, WEIGHT
from fraud_spark.store.searches import SearchJournal
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.training.result import libraries
from fraud_spark.workflows.stages.training.rows import TrainingRows

_IRRELEVANT = {
    "name",
    "input",
    "models",
    "grid",
    "quantiles",
    "promote",
    "refit",
    "alerts",
    "output",
    "mlflow",
}


def open_journal(job: Job, data: TrainingRows, spec: ModelSpec) -> SearchJournal | None:
    """Named by the rows and every setting that bears on a trial. A budget may grow."""
    if job.config.output is None or spec.tuning is None:
        return None
    train = data.rows.where(F.col(PART) == "train")
    hashed = [name for name in (INPUT_HASH, LABEL, FOLD, WEIGHT) if name in train.columns]
    rows = train.agg(F.count("*"), F.bit_xor(F.xxhash64(*hashed))).collect()[0]
    detectors = [other for other in model_specs(job.config).specs if other.name in spec.detectors]
    key = (
        [*rows],
        data.rows.columns,  # A race for another model may have chosen these two.
        data.codes,
        min(data.most_rows, data.split.train.rows),
        job.config.model_dump(exclude=_IRRELEVANT),
        spec.learner,
        spec.steps,
        detectors,
        spec.tuning.space,
        spec.tuning.search.model_dump(exclude={"trials", "minutes"}),
        libraries(),
    )
    name = sha256(repr(key).encode()).hexdigest()[:20]
    journal = SearchJournal(job.warehouse.root / "searches" / name)
    if count := len(journal.read()):
        job.note(f'The search for "{spec.name}" takes up {count} trials of an earlier job.')
    return journal

"""`run`: train, then score and evaluate with that model."""

from fraud_spark.data.extras import measured_columns
from fraud_spark.data.labels import needs_whole_table
from fraud_spark.errors import BadInput
from fraud_spark.store.files import Place
from fraud_spark.workflows.evaluate import evaluate_scored, evaluate_version
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.score import Pinned, score
from fraud_spark.workflows.selection import Selection
from fraud_spark.workflows.train import train


def run(job: Job, selection: Selection, allow_empty: bool) -> None:
    if selection.input and not Place(job.spark, selection.input).matches():
        raise BadInput(f"--input: there is nothing at {selection.input}.")
    model = Pinned.of(job, train(job).version)
    # Other rows may borrow a label through their history, or lack a column that only evaluation
    # needs, which must not keep their scores from being written.
    history = model.bundle.history
    risky = selection.input and (
        measured_columns(job.config) or (history and history.lookback_micros)
    )
    at_once = not (needs_whole_table(job.config) or risky)
    written = score(job, selection, model, allow_empty, outcomes=at_once)
    if written.with_outcomes:
        evaluate_scored(job, selection, model.bundle, written.with_outcomes, written.rows)
    elif written.days:
        evaluate_version(
            job, selection, model.bundle, {model.table: written.days}, ids_checked=True
        )
    if written.days and selection.input is None and job.run.counts["test"]:
        job.note("Those rows include any test rows, so they are no second opinion.")

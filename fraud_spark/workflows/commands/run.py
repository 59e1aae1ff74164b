"""`run`: train, then score and evaluate with that model."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date

from fraud_spark.errors import CAUTION, BadInput
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.scores import IN_FORCE
from fraud_spark.workflows.commands.score import score
from fraud_spark.workflows.commands.train import train
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.evaluation import evaluate_version, read_labels
from fraud_spark.workflows.stages.scoring.incremental import score_new
from fraud_spark.workflows.stages.scoring.write import PinnedModel
from fraud_spark.workflows.stages.selection import Selection


def run(job: Job, selection: Selection, allow_empty: bool = False) -> None:
    if selection.input and not StoragePath(job.spark, selection.input).matches():
        raise BadInput(f"--input: there is nothing at {selection.input}.")
    selection, model = selection.resolved(job), PinnedModel.of(job, train(job).version)
    if not (days := score(job, selection, model, allow_empty)):
        return
    if model.table != IN_FORCE:
        _score_with_champion(job, selection, days)
    with job.step("Reading labels"):  # Scoring has checked their ids.
        labels = read_labels(job, selection, model.bundle.input_schema)
    evaluate_version(job, selection, model.bundle, labels, {model.table: days})
    counts = job.run.counts
    if selection.input is None and counts["test"] and counts.get("refit", 0) <= counts["train"]:
        job.note("Those rows include any test rows, so they are no second opinion.")


def _score_with_champion(job: Job, selection: Selection, days: Collection[date]) -> None:
    """A retried run trains a challenger, and must still leave its days with scores in force."""
    store = selection.score_store(job)
    if {stored.day for stored in store.stored_days(IN_FORCE, days)} == set(days):
        return
    challenger, counts = job.run.model_version, dict(job.run.counts)
    job.run.counts["withdrawn"] = 0
    job.note("Some of these days have no scores in force, so the champion scores them too.")
    try:
        score_new(job, replace(selection, replace=False), PinnedModel.of(job, None))
    except BadInput as error:
        job.note(f"{CAUTION}The champion cannot score them, so they still have none: {error}")
    else:
        counts["scored_by_champion"] = job.run.counts["scored"]
        counts["withdrawn"] += job.run.counts["withdrawn"]
    job.run.model_version, job.run.counts = challenger, counts

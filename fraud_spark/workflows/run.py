"""`run`: train, then score and evaluate with that model."""

from collections.abc import Collection
from datetime import date

from fraud_spark.errors import CAUTION, BadInput
from fraud_spark.store.files import Place
from fraud_spark.store.scores import IN_FORCE, Scores
from fraud_spark.workflows.evaluate import evaluate_version
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.score import score
from fraud_spark.workflows.score_new import score_new
from fraud_spark.workflows.score_writing import Pinned
from fraud_spark.workflows.selection import Selection
from fraud_spark.workflows.train import train


def run(job: Job, selection: Selection, allow_empty: bool, replace: bool = False) -> None:
    if selection.input and not Place(job.spark, selection.input).matches():
        raise BadInput(f"--input: there is nothing at {selection.input}.")
    selection, model = selection.resolved(job), Pinned.of(job, train(job).version)
    if not (days := score(job, selection, model, allow_empty, replace)):
        return
    if model.table != IN_FORCE:
        _score_with_champion(job, selection, days)
    evaluate_version(job, selection, model.bundle, {model.table: days}, ids_checked=True)
    if selection.input is None and job.run.counts["test"]:
        job.note("Those rows include any test rows, so they are no second opinion.")


def _score_with_champion(job: Job, selection: Selection, days: Collection[date]) -> None:
    """A retried run trains a challenger, and must still leave its days with scores in force."""
    stored = Scores(job.warehouse, selection.source_name(job))
    if {one.day for one in stored.stored_days(IN_FORCE, days)} == set(days):
        return
    challenger, counts = job.run.model_version, dict(job.run.counts)
    job.run.counts["withdrawn"] = 0
    job.note("Some of these days have no scores in force, so the champion scores them too.")
    try:
        score_new(job, selection, Pinned.of(job, None))
    except BadInput as error:
        job.note(f"{CAUTION}The champion cannot score them, so they still have none: {error}")
    else:
        counts["scored_by_champion"] = job.run.counts["scored"]
        counts["withdrawn"] += job.run.counts["withdrawn"]
    job.run.model_version, job.run.counts = challenger, counts

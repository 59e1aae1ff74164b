"""`evaluate`: lift and metrics of stored scores whose labels have arrived."""

from collections import defaultdict
from datetime import date

from fraud_spark.errors import BadInput
from fraud_spark.evaluation.metrics.slices import Grain
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.store.scores import ScoreStore
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.evaluation import Days, evaluate_version
from fraud_spark.workflows.stages.selection import Selection


def evaluate(job: Job, selection: Selection, grain: Grain | None) -> list[Bundle]:
    """Returns the model versions that were evaluated."""
    selection = selection.resolved(job).widened(grain)
    source = job.run.source = selection.source_name(job)
    job.run.period = selection.label
    registry = job.warehouse.registry
    registry.load(selection.model)
    bundles = []
    for version, days in _stored_days(ScoreStore(job.warehouse, source), selection).items():
        bundles.append(registry.load(version))
        evaluate_version(job, selection, bundles[-1], days, grain)
    return bundles


def _stored_days(stored: ScoreStore, selection: Selection) -> dict[str, Days]:
    """The versions in force on the selected days or, given one, that version wherever it is."""
    found: dict[str, dict[str, list[date]]] = defaultdict(lambda: defaultdict(list))
    for table in ("scores", "shadow_scores") if selection.model else ("scores",):
        for held in stored.stored_days(table):
            if selection.covers(held.day) and selection.model in (None, held.version):
                found[held.version][table].append(held.day)
    if not found:
        raise BadInput(
            f'There are no stored scores of source "{stored.source}" for this selection. '
            "Run `fraud-spark score` with the same options first."
        )
    return dict(found)

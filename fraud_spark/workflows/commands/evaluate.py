"""`evaluate`: lift and metrics of stored scores whose labels have arrived."""

from collections import defaultdict
from datetime import date

from fraud_spark.errors import BadInput
from fraud_spark.evaluation.metrics.slices import Grain
from fraud_spark.store.scores import ScoreStore
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.evaluation import Days, evaluate_version, read_labels
from fraud_spark.workflows.stages.reports import write_tracking_page
from fraud_spark.workflows.stages.selection import Selection


def evaluate(job: Job, selection: Selection, grain: Grain | None) -> None:
    selection = selection.resolved(job).widened(grain)
    store, registry = selection.score_store(job), job.warehouse.registry
    job.run.source, job.run.period = store.source, selection.label
    registry.load(selection.model)  # Says so if there is no such model.
    for version, days in _stored_days(store, selection).items():
        bundle = registry.load(version)
        with job.step("Reading labels"):
            labels = read_labels(job, selection, bundle.input_schema)
            labels.check_ids()
        evaluate_version(job, selection, bundle, labels, days, grain)
        write_tracking_page(job, bundle)


def _stored_days(store: ScoreStore, selection: Selection) -> dict[str, Days]:
    """The versions in force on the selected days or, given one, that version wherever it is."""
    days: dict[str, dict[str, list[date]]] = defaultdict(lambda: defaultdict(list))
    for table in ("scores", "shadow_scores") if selection.model else ("scores",):
        for stored in store.stored_days(table):
            if selection.covers(stored.day) and selection.model in (None, stored.version):
                days[stored.version][table].append(stored.day)
    if not days:
        raise BadInput(
            f'There are no stored scores of source "{store.source}" for this selection. '
            "Run `fraud-spark score` with the same options first."
        )
    return dict(days)

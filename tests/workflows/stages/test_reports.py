from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fraud_spark.config.job import Config
from fraud_spark.evaluation.metrics.counts import count_by_score
from fraud_spark.evaluation.metrics.evaluate import evaluate_at_threshold
from fraud_spark.evaluation.metrics.summary import summarise_all
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.report.terminal import Terminal
from fraud_spark.store.metrics import write_metrics
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.reports import tracking_report

BUNDLE = SimpleNamespace(
    version="v1",
    model="trees",
    input_schema=InputSchema(),
    history=None,
    pipeline=SimpleNamespace(conditions={}, columns=[], code_features=None),
)


@pytest.fixture(scope="module")
def job(spark, tmp_path_factory):
    """With the same metrics stored under several keys, each of another period."""
    config = Config.checked({"output": {"path": str(tmp_path_factory.mktemp("out"))}})
    job = Job.of("evaluate", config, Terminal(quiet=True))
    counts = count_by_score(np.array([0.9, 0.6, 0.4, 0.1]), np.array([1, 0, 1, 0]))
    evaluation = evaluate_at_threshold({}, summarise_all(counts, 2), 0.5, config)
    base = {"model_version": "v1", "model": "trees", "source": "cards", "split": "production"}
    keys = [
        base | {"period": "2024-01"},
        base | {"period": "2024-02", "source": "loans"},
        base | {"period": "2024-03", "model_version": "v2"},
        base | {"split": "test", "source": "history"},
    ]
    evaluations = [replace(evaluation, key=key) for key in keys]
    write_metrics(job.warehouse, evaluations, {"model_version": ["v1", "v2"]})
    return job


def test_the_metrics_at_each_cutoff_are_rows_of_metrics(job):
    rows = job.warehouse.table("metrics").read().where("split = 'test'").collect()
    found = {row.metric: row for row in rows}
    assert len(found) == len(rows)
    assert (found["f1@0.35"].value, found["bin_event_rate@0.60"].value) == (0.8, 0)
    assert (found["precision@1.00"].value, found["precision@1.00"].note) == (
        None,
        "there are no alerts",
    )


def test_the_tracking_page_shows_one_version_and_source_beside_its_test_rows(job):
    body = tracking_report(job, BUNDLE, "cards").partition("<footer>")[0].partition("<main>")[2]
    shown = [text in body for text in ("2024-01", "(test rows)", "2024-02", "2024-03")]
    assert shown == [True, True, False, False]

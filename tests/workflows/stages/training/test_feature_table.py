from pathlib import Path

import pandas as pd
import pytest

from fraud_spark.config.job import Config
from fraud_spark.errors import BadInput
from fraud_spark.models.training.specs import model_specs
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.session import job_settings
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.training.features import build_features
from fraud_spark.workflows.stages.training.rows import split_features, training_rows

SETTINGS = {
    "input": {"path": str(Path(__file__).parents[3] / "store/formats/2/rows.parquet")},
    "columns": {"id": "id", "time": "at", "label": "fraud", "entities": ["card"]},
    "history": {"windows": ["1d"]},
    "label_delay": "1d",
}


@pytest.fixture(scope="module")
def built(spark):
    job = Job.of("train", Config.checked(SETTINGS), Terminal(quiet=True))
    with job_settings(spark, "UTC"):
        features = build_features(job, model_specs(job.config))
        return job, features, features.cache()


@pytest.mark.parametrize("until", ["2024-02-04", "2024-02-07"])
def test_features_computed_once_are_those_built_for_each_split_alone(spark, built, until):
    job, features, cached = built
    config = Config.checked(SETTINGS | {"split": {"train": {"until": until}, "test": 0}})
    with job_settings(spark, "UTC"):
        split = split_features(features, config)
        alone, shared = (training_rows(job, f, split).rows.collect() for f in (features, cached))
    assert len(alone) == split.train.rows < features.counts.usable
    assert shared == alone


def test_reports_that_match_no_row_are_refused(spark, tmp_path):
    path = str(tmp_path / "reports.csv")
    pd.DataFrame({"id": [-1, -2], "at": "2024-02-01"}).to_csv(path, index=False)
    labels = {"path": path, "key": "id", "time": "at", "mature_after": "1d"}
    settings = {"input": SETTINGS["input"], "columns": {"id": "id", "time": "at"}, "labels": labels}
    job = Job.of("train", Config.checked(settings), Terminal(quiet=True))
    with job_settings(spark, "UTC"), pytest.raises(BadInput, match="None of the 2 values of"):
        build_features(job, model_specs(job.config))

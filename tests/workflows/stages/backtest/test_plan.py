from datetime import date

import numpy as np
import pandas as pd
import pytest

from fraud_spark.config.job import Config
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.backtest.schedule import Schedule
from fraud_spark.models.training.specs import model_specs
from fraud_spark.report.terminal import Terminal
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.backtest.plan import plan_period, plan_periods
from fraud_spark.workflows.stages.training.features import build_features

BEGINS, DAY = pd.Timestamp("2024-02-01", tz="UTC"), pd.Timedelta(days=1)
COLUMNS = {"id": "id", "time": "at"}
LABELLED = COLUMNS | {"label": "fraud"}


@pytest.fixture
def rows(payments):
    """Each outcome is known from 0 to 12 days after its row."""
    lag = pd.to_timedelta(np.random.default_rng(1).integers(12 * 86_400, size=len(payments)), "s")
    return payments[["id", "at", "risk", "fraud"]].assign(ended=payments["at"] + lag)


def built(project, rows, **settings):
    config = Config.checked({"input": {"path": str(project.save(rows))}} | settings)
    job = Job.of("backtest", config, Terminal(quiet=True))
    return job, build_features(job, model_specs(job.config))


def labels_then(project, rows, window=None, **settings):
    job, features = built(project, rows, **settings)
    schedule = Schedule(BEGINS.date(), date(2024, 2, 8), "1w", window)
    plan = plan_period(job.config, features, schedule, next(schedule.periods()))
    then = plan.with_features(features.cache().cached).cached.select("_id", "_label").dropna()
    return {int(row._id): row._label for row in then.collect()}


def test_a_report_that_came_after_the_period_began_was_not_known(project, rows):
    reports = project.save(rows.loc[rows.fraud == 1, ["id", "ended"]], "reports.parquet")
    labels = {"path": str(reports), "key": "id", "time": "ended", "mature_after": "3d"}
    found = labels_then(project, rows[["id", "at", "risk"]], "10d", columns=COLUMNS, labels=labels)

    window = rows[rows["at"].between(BEGINS - 13 * DAY, BEGINS - 3 * DAY, "left")].set_index("id")
    known = window.fraud.where(window.ended < BEGINS, 0)
    assert known.sum() < window.fraud.sum()
    assert found == known.to_dict()


def test_a_loan_that_had_not_ended_had_no_label(project, rows):
    found = labels_then(project, rows, columns=LABELLED | {"outcome_time": "ended"})
    assert found == rows[rows.ended < BEGINS].set_index("id").fraud.to_dict()


def test_a_loan_younger_than_the_horizon_had_no_label(project, rows):
    columns = LABELLED | {"outcome_time": "ended"}
    found = labels_then(project, rows, columns=columns, label_horizon="5d")
    old = rows[rows["at"] < BEGINS - 5 * DAY].set_index("id")
    assert found == old.fraud.where(old.ended <= old["at"] + 5 * DAY, 0).to_dict()


@pytest.mark.parametrize(
    ("until", "way_out"), [(22, r"2024-01-15\.$"), (9, "2024-01-15 and a later --until")]
)
def test_too_little_data_names_the_first_period_that_would_work(project, rows, until, way_out):
    job, features = built(project, rows.drop(columns="ended"), columns=LABELLED, label_delay="7d")
    with pytest.raises(BadInput, match=f"work is 2024-01-15/2024-01-22: pass --from {way_out}"):
        plan_periods(job, features, Schedule(date(2024, 1, 8), date(2024, 1, until), "1w"))

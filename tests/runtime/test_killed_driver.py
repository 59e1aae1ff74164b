import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def _short_lease(monkeypatch):
    """A killed driver leaves its lock behind."""
    monkeypatch.setattr("fraud_spark.store.locks.LEASE_SECONDS", 12)


def test_a_driver_killed_while_saving_leaves_no_model_and_a_rerun_finishes(project, submit):
    job = submit("train", project.config)
    job.until(lambda: list(project.out.glob("models/*/model.json")))
    job.destroy()
    assert project.versions() == []
    assert "There is no model under" in project.job("score", expect=2)
    project.job("run", "--date", "2024-02-01")
    assert set(project.table("scores").model_version) == set(project.versions())


def test_a_driver_killed_while_writing_leaves_the_old_scores(trained, payments, submit):
    trained.job("score", "--date", "2024-02-01")
    before, files = trained.table("scores"), set(trained.out.glob("scores/*/*.parquet"))
    job = submit("score", trained.config)
    job.until(lambda: set(trained.out.glob("scores/*/*.parquet")) - files)
    job.destroy()
    pd.testing.assert_frame_equal(trained.table("scores"), before)
    trained.job("score")
    assert sorted(trained.table("scores").id.astype(int)) == payments.id.tolist()

"""A master and two workers from pyspark's own spark-class, on loopback."""

import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from fraud_spark.runtime import jars

TREES = {"trees": {"kind": "xgboost", "params": {"n_estimators": 20, "learning_rate": 0.3}}}
WITH_SYNAPSEML = {
    "light": {"kind": "lightgbm", "params": {"n_estimators": 20, "learning_rate": 0.3}},
    "odd": {"kind": "isolation_forest", "params": {"n_estimators": 10}},
}


@pytest.fixture
def cluster(start, submit, free_port, bare_python, tmp_path):
    launcher, port = jars.spark_home() / "bin" / "spark-class", free_port()
    url, home = f"spark://127.0.0.1:{port}", {"SPARK_HOME": jars.spark_home()}
    here = ("--host", "127.0.0.1", "--webui-port", 0)
    master = start(launcher, "org.apache.spark.deploy.master.Master", *here, "--port", port, **home)
    master.until(lambda: "ALIVE" in master.log.read_text())
    size = ("--cores", 1, "--memory", "2g")
    workers = [
        start(
            launcher,
            "org.apache.spark.deploy.worker.Worker",
            *here,
            *size,
            "--work-dir",
            tmp_path / f"worker-{n}",
            url,
            **home,
        )
        for n in range(2)
    ]
    master.until(lambda: master.log.read_text().count("Registering worker") == 2)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.ansi.enabled": "true",
        "spark.sql.shuffle.partitions": 2,
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.pyspark.python": bare_python,
        # Python workers then live exactly as long as their task, which lets a test time its kill.
        "spark.python.worker.reuse": "false",
    }
    options = [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]

    class Cluster:
        def submit(self, *words):
            return submit("--master", url, "--driver-memory", "1g", *options, *words)

        def kill_an_executor(self, job, after=0):
            """One whose task is loading XGBoost, and with it scikit-learn, some seconds later."""
            found = job.until(lambda: next(filter(None, map(busy_executor, workers)), None))
            time.sleep(after)
            found.kill()

    return Cluster()


def busy_executor(worker):
    time.sleep(0.1)
    with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
        for executor in psutil.Process(worker.pid).children():
            for task in executor.children(recursive=True):
                if "sklearn" in Path(f"/proc/{task.pid}/maps").read_text():
                    return executor
    return None


def test_trains_and_scores_on_two_workers_and_survives_losing_one(cluster, project, payments):
    project.configure(models=TREES, workers=2, input={"path": str(project.folder / "rows.parquet")})
    refused = cluster.submit(
        "--conf", "spark.dynamicAllocation.enabled=true", "train", project.config
    )
    assert "spark.dynamicAllocation.enabled=false" in refused.finish(2)

    doomed = cluster.submit(
        "train", project.config, "--set", "models.trees.params.n_estimators=1000000"
    )
    cluster.kill_an_executor(doomed, after=12)
    assert 'Model "trees" failed' in doomed.finish(1, seconds=90)
    assert project.versions() == []

    project.configure(models=TREES | WITH_SYNAPSEML)
    cluster.submit("train", project.config).finish()
    found = project.table("metrics").query("split == 'validation' and metric == 'roc_auc'")
    aucs = found.query("period == 'all'").set_index("model").value
    assert aucs["light"] == pytest.approx(aucs["trees"], abs=0.02)
    assert aucs["trees"] > 0.8
    assert "odd" in aucs

    scoring = cluster.submit("score", project.config, "--from", "2024-02-01")
    cluster.kill_an_executor(scoring)
    scoring.finish()
    on_cluster = project.table("scores").set_index("id").score.sort_index()
    project.job("score", "--from", "2024-02-01")
    assert len(on_cluster) == (payments["at"] >= "2024-02-01").sum()
    pd.testing.assert_series_equal(
        on_cluster, project.table("scores").set_index("id").score.sort_index()
    )

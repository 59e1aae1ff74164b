import socket
import time

import pytest
from mlflow import MlflowClient

from fraud_spark.config.job import MlflowConfig
from fraud_spark.errors import BadInput, FraudSparkError
from fraud_spark.store.mlflow_log import check_mlflow


@pytest.fixture
def closed_port():
    """Ours, so that nothing else can listen on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_a_server_that_is_down_fails_at_once_and_keeps_its_password(closed_port, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    started = time.monotonic()
    with pytest.raises(FraudSparkError, match=r"\*\*\*@127.0.0.1:\d+ cannot be reached") as failure:
        check_mlflow(MlflowConfig(tracking_uri=f"http://me:hunter2@127.0.0.1:{closed_port}"))
    assert time.monotonic() - started < 45
    assert failure.value.exit_code == 1
    assert "hunter2" not in str(failure.value)


def test_a_database_that_cannot_be_opened_is_tried_once(tmp_path):
    started = time.monotonic()
    with pytest.raises(FraudSparkError, match=r"cannot be reached.*unable to open"):
        check_mlflow(MlflowConfig(tracking_uri=f"sqlite:///{tmp_path}"))
    assert time.monotonic() - started < 45


def test_a_deleted_experiment_is_found_before_training(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    settings = MlflowConfig(tracking_uri=f"sqlite:///{tmp_path}/new/ml.db", experiment="cards")
    check_mlflow(settings)
    client = MlflowClient(settings.tracking_uri)
    client.delete_experiment(client.create_experiment("cards"))
    with pytest.raises(BadInput, match="has been deleted"):
        check_mlflow(settings)

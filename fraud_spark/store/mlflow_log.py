"""Copies a training run's parameters, metrics and report to MLflow."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fraud_spark.config.job import MlflowConfig
from fraud_spark.errors import BadInput, FraudSparkError, root_cause
from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.masking import masked
from fraud_spark.store.runs import Run

_WAIT_SECONDS = 10
_QUIET = {
    # The link that it prints has the server's password in it, and would end up beside `--json`.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
_SHORT_TIMEOUTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(_WAIT_SECONDS),
    "MLFLOW_DATABRICKS_ENDPOINT_HTTP_RETRY_TIMEOUT": str(_WAIT_SECONDS),
}


def check_mlflow(settings: MlflowConfig) -> None:
    """Fails within seconds if the tracking server or store cannot be reached."""
    if not find_spec("mlflow"):
        raise BadInput('The config has `mlflow`, which needs the extra: pip install ".[mlflow]"')
    with _tracking(settings, "cannot be reached", _SHORT_TIMEOUTS) as uri:
        from mlflow import MlflowClient

        if uri.startswith(("postgresql", "mysql", "mssql", "sqlite")):
            _connect_once(uri)
        experiment = MlflowClient(uri).get_experiment_by_name(settings.experiment or "Default")
    if settings.experiment and experiment and experiment.lifecycle_stage == "deleted":
        raise BadInput(
            f'mlflow.experiment is "{settings.experiment}", which has been deleted. Restore it, '
            "or name another."
        )


def log_training(
    settings: MlflowConfig, run: Run, evaluations: Sequence[Evaluation], report: str
) -> None:
    with _tracking(settings, "did not take the run", {}) as uri:
        _log(uri, settings.experiment or run.name, run, evaluations, report)


@contextmanager
def _tracking(settings: MlflowConfig, problem: str, variables: Mapping[str, str]) -> Iterator[str]:
    """The tracking URI, with MLflow's unset variables set meanwhile and a failure as a message."""
    added = {name: v for name, v in {**_QUIET, **variables}.items() if name not in os.environ}
    os.environ.update(added)
    uri = settings.tracking_uri or ""
    try:
        from mlflow import get_tracking_uri

        uri = uri or get_tracking_uri()
        yield uri
    except ImportError as error:
        raise BadInput(f"MLflow at {uri} needs a package: {error}. Install it.") from None
    except Exception as error:
        # A client that misreads a password quotes parts of it, as a host or a port.
        cause = root_cause(error) if masked(uri) == uri else type(error).__name__
        raise FraudSparkError(
            f"MLflow at {uri} {problem} ({cause}). Try again, or mend `mlflow.tracking_uri`."
        ) from None
    finally:
        for name in added:
            del os.environ[name]


def _connect_once(uri: str) -> None:
    """MLflow would try a database for nearly two minutes."""
    from sqlalchemy import NullPool, create_engine, make_url

    url = make_url(uri)
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database:
        Path(url.database).parent.mkdir(parents=True, exist_ok=True)
    takes_timeout = backend in ("postgresql", "mysql") and url.get_driver_name() != "pg8000"
    options = {"connect_timeout": _WAIT_SECONDS} if takes_timeout else {}
    create_engine(url, poolclass=NullPool, connect_args=options).connect().close()


def _log(uri: str, name: str, run: Run, evaluations: Sequence[Evaluation], report: str) -> None:
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(name)
    experiment_id = experiment.experiment_id if experiment else client.create_experiment(name)
    logged = client.create_run(experiment_id, run_name=run.model_version).info
    params = [Param(_key(key), value[:500]) for key, value in _flatten(masked(run.config))]
    metrics = [
        Metric(_key(f"{key['model']}.{key['split']}.{name}"), metric.value, logged.start_time, 0)
        for key, by_name in ((evaluation.key, evaluation.metrics) for evaluation in evaluations)
        if key.get("period", ALL) == key.get("segment", ALL) == ALL
        for name, metric in by_name.items()
        if metric.value is not None
    ]
    client.log_batch(logged.run_id, metrics, params)
    client.log_text(logged.run_id, report, "report.html")
    client.set_terminated(logged.run_id)


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)


def _key(text: str) -> str:
    return re.sub(r"[^\w. -]", "_", text)[:250]

"""Copies a training run's parameters, metrics and report to MLflow."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from fraud_spark.config.job import Mlflow
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.assess import Assessment
from fraud_spark.evaluation.slices import ALL
from fraud_spark.store.runs import Run


def require_mlflow() -> None:
    if not find_spec("mlflow"):
        raise BadInput('The config has `mlflow`, which needs the extra: pip install ".[mlflow]"')


def log_training(settings: Mlflow, run: Run, figures: Sequence[Assessment], report: str) -> None:
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client = MlflowClient(settings.tracking_uri)
    name = settings.experiment or run.name
    experiment = client.get_experiment_by_name(name)
    experiment_id = experiment.experiment_id if experiment else client.create_experiment(name)
    logged = client.create_run(experiment_id, run_name=run.model_version).info
    params = [Param(_key(key), value[:500]) for key, value in _flat(run.record()["config"])]
    metrics = [
        Metric(
            _key(f"{found.key['model']}.{found.key['split']}.{name}"),
            metric.value,
            logged.start_time,
            0,
        )
        for found in figures
        if found.key.get("period", ALL) == found.key.get("segment", ALL) == ALL
        for name, metric in found.metrics.items()
        if metric.value is not None
    ]
    client.log_batch(logged.run_id, metrics, params)
    client.log_text(logged.run_id, report, "report.html")
    client.set_terminated(logged.run_id)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)


def _key(text: str) -> str:
    return re.sub(r"[^\w. -]", "_", text)[:250]

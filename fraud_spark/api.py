"""The same work on DataFrames, in a session that is already running."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame

from fraud_spark.config.input import LabelValues
from fraud_spark.config.job import Config
from fraud_spark.data.extra_columns import kept_columns
from fraud_spark.data.table import read_table
from fraud_spark.errors import BadInput, naming
from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.session import get_session, job_settings
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store import metrics
from fraud_spark.store.bundles import load_bundle, publish
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.external_scores import Direction, ScoreColumns, evaluate_external
from fraud_spark.workflows.stages.reports import model_report
from fraud_spark.workflows.stages.scoring.history_gates import check_history
from fraud_spark.workflows.stages.scoring.rows import apply_model, as_stored, history_columns
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows
from fraud_spark.workflows.stages.selection import Selection
from fraud_spark.workflows.stages.side_tables import stop_if_unmatched
from fraud_spark.workflows.stages.training.fit import train_model
from fraud_spark.workflows.stages.training.result import TrainingResult

__all__ = ["Figures", "Model", "TrainedModel", "lift", "load", "train"]


@dataclass(frozen=True)
class Figures:
    """With the columns of the `lift` and `metrics` tables."""

    lift: DataFrame
    metrics: DataFrame


class Model:
    def __init__(self, bundle: Bundle, config: Config) -> None:
        self._bundle, self._config = bundle, config

    @property
    def name(self) -> str:
        return self._bundle.model

    @property
    def version(self) -> str:
        return self._bundle.version

    def score(
        self, rows: DataFrame, history: DataFrame | None = None, keep: Sequence[str] = ()
    ) -> DataFrame:
        """With the columns of the `scores` table. `history` holds the entities' earlier rows."""
        config = self._config.model_copy(update={"keep": [*self._config.keep, *keep]})
        job, bundle = _job("score", config, rows, quiet=True), self._bundle
        if history is None and bundle.history and bundle.history.lookback_micros:
            raise BadInput(
                "This model uses each entity's past. Pass the earlier rows as `history`, or "
                "`history=rows` if these rows are all there is."
            )
        with job_settings(job.spark, config.timezone):
            batch = SelectedRows.read(job, Selection(), bundle, kept_columns(config), origin=rows)
            if batch.counts.rejected:
                reason = next(iter(batch.counts.reasons))
                raise BadInput(f"{batch.counts.rejected:,} rows cannot be scored: {reason}.")
            stop_if_unmatched(job, bundle, batch.rows)
            schema, joined = bundle.input_schema, history_columns(bundle)
            read = partial(read_table, job.spark, config, schema=schema, joined=joined)
            look_back = batch.with_look_back(
                history=[] if history is None else [read(origin=history)]
            )
            scored = checkpoint(
                as_stored(job.run, bundle, apply_model(bundle, look_back), batch.day)
            )
            if history is not rows:
                check_history(batch, look_back)
            return scored


class TrainedModel(Model):
    def __init__(self, job: Job, trained: TrainingResult) -> None:
        super().__init__(trained.bundle, job.config)
        self._job, self._trained = job, trained
        self.figures = _figures(trained.data.rows, trained.evaluations)
        self.notes = job.run.notes

    def report(self) -> str:
        """The model report, as HTML."""
        return model_report(self._job, self._trained)

    def save(self, path: str) -> None:
        folder = StoragePath(self._job.spark, path)
        if folder.names():
            raise BadInput(f"{path} already holds files. Name a new or empty folder.")
        publish(folder, self._trained.write_contents(folder))


def train(rows: DataFrame, *, quiet: bool = False, **settings: Any) -> TrainedModel:
    """`settings` are the keys of a config, such as `columns={"label": "is_fraud"}`."""
    job = _job("train", Config.checked(settings), rows, quiet)
    with job_settings(job.spark, job.config.timezone):
        return TrainedModel(job, train_model(job, rows))


def load(path: str, **settings: Any) -> Model:
    """A folder that `save` or the command line wrote. Scoring needs no other settings, unless
    the model reads `tables`, or its history uses a `labels` table."""
    bundle = load_bundle(StoragePath(get_session(), path))
    assumed = {key: value for key, value in bundle.assumes.items() if "." not in key}
    profile = {"input": {"profile": bundle.input_schema.profile}}
    return Model(bundle, Config.checked(assumed | profile | settings))


def lift(
    rows: DataFrame,
    label: str,
    score: str,
    *,
    amount: str | None = None,
    positive: LabelValues = None,
    negative: LabelValues = None,
    higher_is: Direction | None = None,
    quantiles: int = 20,
) -> Figures:
    """Rows whose label is null are left out."""
    columns = ScoreColumns(label, score, amount, positive, negative, higher_is)
    with (
        job_settings(rows.sparkSession, "UTC"),
        naming("--higher-is safer", 'higher_is="safer"'),
        naming("--higher-is riskier", 'higher_is="riskier"'),
    ):
        evaluation, _ = evaluate_external(rows.sparkSession, rows, columns, quantiles)
    return _figures(rows, [replace(evaluation, key={"model": score})])


def _job(name: str, config: Config, rows: DataFrame, quiet: bool) -> Job:
    job = Job.of(name, config.model_copy(update={"output": None}), Terminal(quiet))
    job.spark = rows.sparkSession
    return job


def _figures(rows: DataFrame, evaluations: Sequence[Evaluation]) -> Figures:
    spark = rows.sparkSession
    return Figures(metrics.lift_rows(spark, evaluations), metrics.metric_rows(spark, evaluations))

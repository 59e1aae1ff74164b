"""The same work on DataFrames, in a session that is already running."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from fraud_spark.config.input import LabelValues
from fraud_spark.config.job import Config
from fraud_spark.data.extra_columns import kept_columns
from fraud_spark.data.sources.pandas_frames import from_pandas, to_pandas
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
from fraud_spark.workflows.stages.scoring.table_gates import check_tables
from fraud_spark.workflows.stages.selection import Selection
from fraud_spark.workflows.stages.training.fit import train_model
from fraud_spark.workflows.stages.training.result import TrainingResult

__all__ = ["Figures", "Model", "TrainedModel", "lift", "load", "train"]

Rows: TypeAlias = DataFrame | pd.DataFrame
_POSITION = "position_in_pandas_frame"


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

    def score(self, rows: Rows, history: Rows | None = None, keep: Sequence[str] = ()) -> Rows:
        """With the columns of the `scores` table. `history` holds the entities' earlier rows.

        A pandas frame gives a pandas frame, in its order and with its index.
        """
        spark, numbered = _session(rows), rows
        if not isinstance(rows, DataFrame):
            numbered, keep = rows.assign(**{_POSITION: range(len(rows))}), [*keep, _POSITION]
        frame = _spark_frame(spark, numbered)
        if history is not None:
            history = frame if history is rows else _spark_frame(spark, history)
        scored = self._score(frame, history, keep)
        if isinstance(rows, DataFrame):
            return scored
        with job_settings(spark, "UTC"):
            scores = to_pandas(scored.orderBy(_POSITION), self._config.timezone)
        return scores.set_index(rows.index[scores.pop(_POSITION).to_numpy(int)])

    def _score(self, rows: DataFrame, history: DataFrame | None, keep: Sequence[str]) -> DataFrame:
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
            check_tables(batch, batch.rows)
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


def train(rows: Rows, *, quiet: bool = False, **settings: Any) -> TrainedModel:
    """`settings` are the keys of a config, such as `columns={"label": "is_fraud"}`."""
    config = Config.checked(settings)
    rows = _spark_frame(_session(rows, config.uses_synapseml), rows)
    job = _job("train", config, rows, quiet)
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
    rows: Rows,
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
    rows = _spark_frame(_session(rows), rows)
    with (
        job_settings(rows.sparkSession, "UTC"),
        naming("--higher-is safer", 'higher_is="safer"'),
        naming("--higher-is riskier", 'higher_is="riskier"'),
    ):
        evaluation, _ = evaluate_external(rows.sparkSession, rows, columns, quantiles)
    return _figures(rows, [replace(evaluation, key={"model": score})])


def _session(rows: Rows, synapseml: bool = False) -> SparkSession:
    _check_frame(rows)
    return rows.sparkSession if isinstance(rows, DataFrame) else get_session(synapseml=synapseml)


def _spark_frame(spark: SparkSession, rows: Rows) -> DataFrame:
    _check_frame(rows)
    if isinstance(rows, DataFrame):
        return rows
    with job_settings(spark, "UTC"):
        return from_pandas(spark, rows)


def _check_frame(rows: object) -> None:
    if not isinstance(rows, DataFrame | pd.DataFrame):
        kind = f"{type(rows).__module__}.{type(rows).__name__}".removeprefix("builtins.")
        raise BadInput(f"Rows must be a Spark or pandas DataFrame, but a {kind} was given.")


def _job(name: str, config: Config, rows: DataFrame, quiet: bool) -> Job:
    job = Job.of(name, config.model_copy(update={"output": None}), Terminal(quiet))
    job.spark = rows.sparkSession
    return job


def _figures(rows: DataFrame, evaluations: Sequence[Evaluation]) -> Figures:
    spark = rows.sparkSession
    return Figures(metrics.lift_rows(spark, evaluations), metrics.metric_rows(spark, evaluations))

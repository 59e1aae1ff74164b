"""Fits each period's model, and scores each period with its own and with earlier ones."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from fraud_spark.data.sources import pruning
from fraud_spark.errors import CAUTION, FraudSparkError
from fraud_spark.evaluation.backtest.ageing import AGES
from fraud_spark.evaluation.backtest.evaluate import AGED
from fraud_spark.evaluation.comparison.compare import score_column
from fraud_spark.evaluation.metrics.slices import DAY, segment_columns
from fraud_spark.inference.pipeline import PipelineModel, append_columns
from fraud_spark.models.training.specs import ModelSpecs
from fraud_spark.names import AMOUNT, CARD, LABEL, PART, TIME, WEIGHT
from fraud_spark.report.backtest import PeriodModel
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.frames import checkpoint, partition_count, releasing_checkpoints
from fraud_spark.store.runs import Run
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.backtest.plan import PeriodPlan
from fraud_spark.workflows.stages.training.fit import fit


def fit_periods(
    job: Job, specs: ModelSpecs, plans: Sequence[PeriodPlan], cached: DataFrame
) -> list[PeriodModel]:
    """The latest goes first, and its leak audit, which has seen the newest rows, serves for all."""
    models, audit = [], None
    for plan in reversed(plans):
        run = Run(job.run.run_id, job.run.job, job.run.name, {})
        quiet = replace(job, config=plan.config, terminal=Terminal(quiet=True), run=run)
        quiet.spark = job.spark
        with job.step(f"Training for {plan.period.name}"), releasing_checkpoints():
            try:
                trained = fit(quiet, specs, plan.with_features(cached), plan.split, audit)
            except FraudSparkError as error:
                raise type(error)(f"In training for {plan.period.name}: {error}") from error
        if audit := trained.audit:
            job.note(*audit.findings(plan.features.schema.original_names))
        bundle, size = trained.bundle, plan.split.train
        cautions = [note.removeprefix(CAUTION) for note in run.notes if note.startswith(CAUTION)]
        models.append(
            PeriodModel(
                plan.period, bundle.model, bundle.pipeline, bundle.alert_threshold, size, cautions
            )
        )
    return models[::-1]


def score_periods(
    plans: Sequence[PeriodPlan], models: Sequence[PeriodModel], cached: DataFrame
) -> DataFrame:
    """The labelled rows of all periods, as `evaluate_backtest` and `metrics_by_age` take them."""
    parts = []
    for plan in plans:
        by_age = {plan.period.number - m.period.number: m.pipeline for m in models}
        oldest, measured = max(by_age), [age for age in (0, *AGES) if age in by_age]
        rows = cached.where(pruning.within(F.col(TIME), plan.span) & F.col(LABEL).isNotNull())
        scored = _scored(rows, {age: by_age[age] for age in (*measured, oldest)})
        pairs = (column for age in measured for column in (F.lit(age), F.col(_at_age(age))))
        added = {
            PART: F.lit(plan.period.name),
            DAY: F.to_date(TIME),
            score_column(0): F.col(_at_age(0)),
            score_column(1): F.col(_at_age(oldest)),
            AGED: F.create_map(*pairs),
        }
        # One at a time, or every task would be sent the models of every period.
        parts.append(checkpoint(scored.withColumns(added).drop(*map(_at_age, by_age))))
    return reduce(DataFrame.union, parts).coalesce(partition_count(cached))


def _at_age(age: int) -> str:
    return f"_age_{age}"


def _scored(rows: DataFrame, pipelines: Mapping[int, PipelineModel]) -> DataFrame:
    wanted = (TIME, LABEL, AMOUNT, WEIGHT, CARD, *segment_columns(rows))
    kept = [name for name in wanted if name in rows.columns]

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        loaded = {_at_age(age): pipeline.load() for age, pipeline in pipelines.items()}
        for batch in batches:
            scores = {name: pa.array(run(batch), pa.float64()) for name, run in loaded.items()}
            yield append_columns(batch.select(kept), scores)

    schema = StructType([rows.schema[name] for name in kept])
    for age in pipelines:
        schema.add(_at_age(age), "double")
    return rows.mapInArrow(task, schema)

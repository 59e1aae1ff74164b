"""All of training but the writing: audit, fit, calibrate and compare."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.splitting.split import Split
from fraud_spark.errors import CAUTION
from fraud_spark.evaluation.leakage.findings import LeakAudit
from fraud_spark.evaluation.monitoring.bands import score_bands
from fraud_spark.features.columns import all_quoted, categories_of, numbers_of
from fraud_spark.features.sample import collect_batch, hash_sample, sort_by_hash
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.input_limits import InputLimits
from fraud_spark.inference.bundle.training_profile import TrainingProfile
from fraud_spark.models.training.fit import FittedModel, Trainer
from fraud_spark.models.training.leaderboard import LeaderboardEntry, leaderboard
from fraud_spark.models.training.preprocess import kept_share
from fraud_spark.models.training.resources import check_cluster
from fraud_spark.models.training.specs import ModelSpecs, model_specs
from fraud_spark.models.training.unlabelled import choose_unlabelled
from fraud_spark.names import PART, WEIGHT
from fraud_spark.runtime.threads import run_both
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.scoring.rows import assumptions
from fraud_spark.workflows.stages.training.features import FeatureTable, build_features
from fraud_spark.workflows.stages.training.journal import open_journal
from fraud_spark.workflows.stages.training.leak_gates import audit_columns, stop_if_too_good
from fraud_spark.workflows.stages.training.result import TrainingResult
from fraud_spark.workflows.stages.training.rows import TrainingRows, split_features, training_rows

PROFILE_ROWS = 20_000
PROFILE_CELLS = 2_000_000


def train_model(job: Job, origin: DataFrame | None = None) -> TrainingResult:
    job.run.source = job.config.name
    models = model_specs(job.config)
    models.check_extras()
    check_cluster(job.spark, models.specs, job.config.workers)
    with job.step("Reading"):
        features = build_features(job, models, origin)
        split = split_features(features, job.config)
    return fit(job, models, features, split)


def fit(
    job: Job,
    models: ModelSpecs,
    features: FeatureTable,
    split: Split,
    audited: LeakAudit | None = None,
) -> TrainingResult:
    """The models on one split. The same features can be fitted on again, with the same audit."""
    config, data = job.config, training_rows(job, features, split)
    with job.step("Auditing for leaks" if split.has_labels else "Sampling"):
        audit, sampled = run_both(
            lambda: audited or (audit_columns(job, data) if split.has_labels else None),
            lambda: _sample_and_limits(data, config.seed),
        )
    sample, limits = sampled
    with job.step("Fitting"):
        fitted = _trainer(job, data).fit(models.specs)
    if split.out_of_fold and (tuned := [model.name for model in fitted if model.trials]):
        job.note(
            f'{CAUTION}The parameters of "{tuned[0]}" were chosen on the rows that also validate '
            "it, so its validation metrics are optimistic. Test rows played no part."
        )
    fitted = _with_fill_values(fitted, sample, limits)
    entries = _rank(job, data, models, fitted, audit)
    best = entries[0]
    bundle = Bundle(
        version=job.run.run_id,
        model=best.name,
        input_schema=features.schema,
        history=features.history,
        pipeline=best.pipeline,
        alert_threshold=best.threshold,
        profile=TrainingProfile.of(
            sample, best.pipeline.numbers, best.pipeline.categories, score_bands(best.curve)
        ),
        assumes=assumptions(config, bool(features.history and features.history.uses_labels)),
        limits=limits,
        feeds=features.feeds,
        matches=features.matches,
        warm_up_until=split.warm_up_until,
    )
    key = {"model_version": bundle.version, "source": config.name}
    evaluations = [
        replace(evaluation, key=key | {"model": entry.name, "split": part})
        for entry in entries
        for part, evaluation in entry.evaluations.items()
    ]
    evaluations += [replace(s, key=s.key | key | {"model": best.name}) for s in best.slices]
    return TrainingResult(bundle, entries, evaluations, data, audit, sample)


def _trainer(job: Job, data: TrainingRows) -> Trainer:
    size, limit = data.split.train, data.most_rows
    if (share := kept_share(size, limit)) < 1:
        is_set = job.config.max_fit_rows
        cause = "max_fit_rows is" if is_set else "The executors' memory holds about"
        kept = f"{share:.1%} of the rows"
        if data.split.has_labels:
            rare, other = ("bad", "good") if size.minority == size.bad else ("good", "bad")
            kept = f"every {rare} row and {share:.1%} of the {other} ones"
            kept += ", weighted to stand for all"
        job.note(f"{cause} {limit:,} rows, so the models are fitted on {kept}.")
    return Trainer(
        data.rows,
        data.split,
        job.config,
        amount=data.features.schema.amount,
        conditions=data.features.conditions,
        most_rows=limit,
        journal=partial(open_journal, job, data),
        progress=job.set_detail,
    )


def _rank(
    job: Job,
    data: TrainingRows,
    models: ModelSpecs,
    fitted: list[FittedModel],
    audit: LeakAudit | None,
) -> list[LeaderboardEntry]:
    with job.step("Calibrating and measuring"):
        if audit is None:
            entries = [choose_unlabelled(data.rows, fitted, models, job.config)]
        else:
            traffic = data.features.table.rows
            entries = leaderboard(data.rows, fitted, models, data.split, job.config, traffic)
            stop_if_too_good(job, data, entries, audit)
    best = entries[0]
    job.note(*best.notes)
    if audit is None:
        return entries
    job.terminal.leaderboard(entries, job.config.choose_by)
    shown = "test" if "test" in best.evaluations else "validation"
    evaluation = best.evaluations[shown]
    job.terminal.lift(f"Lift of {best.name} on {shown} rows", evaluation)
    job.terminal.say(
        f"Alerts start at a score of {best.threshold:.4g}, which "
        f"{(evaluation.metrics['alerts'].value or 0) / evaluation.rows:.2%} of these rows reach. "
        "See `alerts` in the config."
    )
    return entries


def _with_fill_values(
    fitted: list[FittedModel], sample: pa.RecordBatch, limits: InputLimits
) -> list[FittedModel]:
    """Before the models are measured, so that a test row is scored as a later one will be."""
    medians = {
        name: float(np.quantile(sample[name], 0.5, method="inverted_cdf"))
        for name in limits.never_missing
        if name in fitted[0].final.numbers
    }
    return [model.map(lambda pipeline: pipeline.with_fill_values(medians)) for model in fitted]


def _sample_and_limits(data: TrainingRows, seed: int) -> tuple[pa.RecordBatch, InputLimits]:
    sample = _sample(data, seed)
    inputs = (*numbers_of(data.rows), *categories_of(data.rows))
    complete = [name for name in inputs if not sample[name].null_count]
    if complete and sample.num_rows < data.split.train.rows:
        train = data.rows.where(F.col(PART) == "train")
        counts = train.selectExpr("count(*)", *map("count({})".format, all_quoted(complete)))
        rows, *present = counts.collect()[0]
        complete = [name for name, count in zip(complete, present, strict=True) if count == rows]
    return sample, InputLimits.of(sample, data.features.schema.numbers, complete)


def _sample(data: TrainingRows, seed: int) -> pa.RecordBatch:
    categories, weight = categories_of(data.rows), {WEIGHT} & {*data.rows.columns}
    columns = [*numbers_of(data.rows), *categories, *data.features.conditions, *weight]
    share = min(PROFILE_ROWS, PROFILE_CELLS // len(columns)) / data.split.train.rows
    rows = data.rows.where((F.col(PART) == "train") & hash_sample(share, seed))
    return collect_batch(sort_by_hash(rows, 1), columns, categories)

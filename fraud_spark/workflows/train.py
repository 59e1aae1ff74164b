"""`train`: audit, fit, compare, calibrate and save."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.errors import CAUTION
from fraud_spark.evaluation.leaks import Audit
from fraud_spark.evaluation.profile import TrainingProfile
from fraud_spark.features.columns import all_quoted, categories_of, numbers_of
from fraud_spark.features.sample import collected, drawn, in_order
from fraud_spark.models import unlabelled
from fraud_spark.models.cluster import check_cluster
from fraud_spark.models.fitting import Fitted, Fitter
from fraud_spark.models.leaderboard import Entry, leaderboard
from fraud_spark.models.preparing import kept_share
from fraud_spark.models.recipes import Lineup, lineup
from fraud_spark.models.row_warnings import InputLimits
from fraud_spark.names import PART, WEIGHT
from fraud_spark.store.bundle import Bundle, Manifest, publish
from fraud_spark.store.figures import write_figures
from fraud_spark.store.mlflow_log import check_mlflow, log_training
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.leak_gates import audit_columns, stop_if_too_good
from fraud_spark.workflows.promotion import promote_if_due
from fraud_spark.workflows.reading import store_rejects
from fraud_spark.workflows.reporting import model_report
from fraud_spark.workflows.scoring_rows import assumptions
from fraud_spark.workflows.searching import journal
from fraud_spark.workflows.trained import Trained
from fraud_spark.workflows.training_rows import TrainingRows, training_rows

PROFILE_ROWS = 20_000
PROFILE_CELLS = 2_000_000


def train(job: Job) -> Bundle:
    config, warehouse = job.config, job.warehouse
    if config.mlflow:
        check_mlflow(config.mlflow)
    trained = fit(job)
    version = job.run.model_version = trained.bundle.version
    folder, page = (
        warehouse.registry.folder(version),
        warehouse.root / "reports" / f"{version}.html",
    )

    def write_model() -> tuple[Manifest, str]:
        return trained.write_contents(folder), model_report(job, trained)

    def write_tables() -> None:
        if trained.figures:
            write_figures(warehouse, trained.figures, replaces=None)
        store_rejects(job, trained.data.table, trained.data.counts, config.name)

    with job.step("Saving"):
        written, _ = session.together(write_model, write_tables)
        manifest, html = written
        page.write(html.encode())
        publish(folder, manifest)
    job.run.report = page.path
    job.terminal.say(f'Saved "{trained.bundle.model}" as {folder}.')
    if config.mlflow:  # First, so that a job which fails here has changed nothing in force.
        log_training(config.mlflow, job.run, trained.figures, html)
    promote_if_due(job, trained)
    return trained.bundle


def fit(job: Job, origin: DataFrame | None = None) -> Trained:
    """All of training but the writing."""
    config = job.config
    job.run.source = config.name
    models = lineup(config)
    models.check_extras()
    check_cluster(job.spark, models.recipes, config.workers)
    data = training_rows(job, models, origin)
    with job.step("Auditing for leaks" if data.split.has_labels else "Sampling"):
        audit, sampled = session.together(
            lambda: audit_columns(job, data) if data.split.has_labels else None,
            lambda: _sample_and_limits(data, config.seed),
        )
    sample, limits = sampled
    with job.step("Fitting"):
        fitted = _fitter(job, data).fit(models.recipes)
    if data.split.out_of_fold and (tuned := [model.name for model in fitted if model.trials]):
        job.note(
            f'{CAUTION}The parameters of "{tuned[0]}" were chosen on the rows that also validate '
            "it, so its validation figures lean high. Test rows played no part."
        )
    fitted = _filling(fitted, sample, limits)
    entries = _ranked(job, data, models, fitted, audit)
    best = entries[0]
    bundle = Bundle(
        version=job.run.run_id,
        model=best.name,
        layout=data.layout,
        history=data.history,
        scorer=best.scorer,
        alert_threshold=best.threshold,
        profile=TrainingProfile.of(sample, best.scorer.numbers, best.scorer.categories, best.curve),
        assumes=assumptions(config, data.history is not None and data.history.uses_labels),
        limits=limits,
        feeds=data.feeds,
        warm_up_until=data.split.warm_up_until,
    )
    key = {"model_version": bundle.version, "source": config.name}
    figures = [
        replace(found, key=key | {"model": entry.name, "split": part})
        for entry in entries
        for part, found in entry.figures.items()
    ]
    figures += [replace(s, key=s.key | key | {"model": best.name}) for s in best.slices]
    return Trained(bundle, entries, figures, data, audit, sample)


def _fitter(job: Job, data: TrainingRows) -> Fitter:
    most = data.most_rows
    if (share := kept_share(data.split.train, most)) < 1:
        cause = (
            "max_fit_rows is" if job.config.max_fit_rows else "The executors' memory holds about"
        )
        kept = f"{share:.1%} of the rows"
        if data.split.has_labels:
            rarer, other = (
                ("bad", "good")
                if data.split.train.rarer == data.split.train.bad
                else ("good", "bad")
            )
            kept = (
                f"every {rarer} row and {share:.1%} of the {other} ones, weighted to stand for all"
            )
        job.note(f"{cause} {most:,} rows, so the models are fitted on {kept}.")
    return Fitter(
        data.rows,
        data.split,
        job.config,
        amount=data.layout.amount,
        conditions=data.conditions,
        most_rows=most,
        ordered=data.ordered,
        journal=partial(journal, job, data),
        tell=job.tell,
    )


def _ranked(
    job: Job, data: TrainingRows, models: Lineup, fitted: list[Fitted], audit: Audit | None
) -> list[Entry]:
    with job.step("Calibrating and measuring"):
        if audit is None:
            entries = [unlabelled.chosen(data.rows, fitted, models, job.config)]
        else:
            entries = leaderboard(
                data.rows, fitted, models, data.split, job.config, data.table.rows
            )
            stop_if_too_good(job, data, entries, audit)
    best = entries[0]
    job.note(*best.notes)
    if audit is None:
        return entries
    job.terminal.leaderboard(entries, job.config.choose_by)
    shown = "test" if "test" in best.figures else "validation"
    job.terminal.lift(f"Lift of {best.name} on {shown} rows", best.figures[shown])
    alerts = best.figures[shown].metrics["alerts"].value or 0
    job.terminal.say(
        f"Alerts start at a score of {best.threshold:.4g}, which "
        f"{alerts / best.figures[shown].rows:.2%} of these rows reach. See `alerts` in the config."
    )
    return entries


def _filling(fitted: list[Fitted], sample: pa.RecordBatch, limits: InputLimits) -> list[Fitted]:
    """Before the models are measured, so that a test row is scored as a later one will be."""
    medians = {
        name: float(np.quantile(sample[name], 0.5, method="inverted_cdf"))
        for name in limits.never_missing
        if name in fitted[0].final.numbers
    }
    return [
        replace(
            model,
            by_fold=[own.filling(medians) for own in model.by_fold],
            final=model.final.filling(medians),
        )
        for model in fitted
    ]


def _sample_and_limits(data: TrainingRows, seed: int) -> tuple[pa.RecordBatch, InputLimits]:
    sample = _sample(data, seed)
    inputs = (*numbers_of(data.rows), *categories_of(data.rows))
    complete = [name for name in inputs if not sample[name].null_count]
    if complete and sample.num_rows < data.split.train.rows:
        train = data.rows.where(F.col(PART) == "train")
        counts = train.selectExpr("count(*)", *map("count({})".format, all_quoted(complete)))
        rows, *present = counts.collect()[0]
        complete = [name for name, count in zip(complete, present, strict=True) if count == rows]
    return sample, InputLimits.of(sample, data.layout.numbers, complete)


def _sample(data: TrainingRows, seed: int) -> pa.RecordBatch:
    categories = categories_of(data.rows)
    columns = [
        *numbers_of(data.rows),
        *categories,
        *data.conditions,
        *({WEIGHT} & {*data.rows.columns}),
    ]
    share = min(PROFILE_ROWS, PROFILE_CELLS // len(columns)) / data.split.train.rows
    rows = data.rows.where((F.col(PART) == "train") & drawn(share, seed))
    return collected(in_order(rows, 1), columns, categories)

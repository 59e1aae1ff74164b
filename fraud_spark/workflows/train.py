"""`train`: audit, fit, compare, calibrate and save."""

from dataclasses import replace

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.evaluation.profile import Profile
from fraud_spark.features.sample import collected, drawn
from fraud_spark.models.cluster import check_cluster
from fraud_spark.models.fitting import fit_all
from fraud_spark.models.kinds import recipes
from fraud_spark.models.leaderboard import leaderboard
from fraud_spark.models.scorer import Scorer
from fraud_spark.names import PART
from fraud_spark.store.bundle import Bundle, Manifest, publish
from fraud_spark.store.figures import write_figures
from fraud_spark.store.mlflow_log import log_training, require_mlflow
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.leak_gates import audit_columns, stop_if_too_good
from fraud_spark.workflows.promotion import promote_if_due
from fraud_spark.workflows.reading import store_rejects
from fraud_spark.workflows.reporting import model_report
from fraud_spark.workflows.scoring_rows import assumptions
from fraud_spark.workflows.trained import Trained
from fraud_spark.workflows.training_rows import TrainingRows, training_rows

PROFILE_ROWS = 20_000
PROFILE_CELLS = 2_000_000


def train(job: Job) -> Bundle:
    config, warehouse = job.config, job.warehouse
    if config.mlflow:
        require_mlflow()
    trained = fit(job)
    version = job.run.model_version = trained.bundle.version
    folder, page = (
        warehouse.registry.folder(version),
        warehouse.root / "reports" / f"{version}.html",
    )

    def write_model() -> tuple[Manifest, str]:
        return trained.write_contents(folder), model_report(job, trained)

    def write_tables() -> None:
        write_figures(warehouse, trained.figures, {"model_version": version})
        store_rejects(job, trained.data.table, trained.data.counts, config.name)

    with job.step("Saving"):
        written, _ = session.together(write_model, write_tables)
        manifest, html = written
        page.write(html.encode())
        publish(folder, manifest)
    job.run.report = page.path
    job.terminal.say(f'Saved "{trained.bundle.model}" as {folder}.')
    promote_if_due(job, trained)
    if config.mlflow:
        log_training(config.mlflow, job.run, trained.figures, html)
    return trained.bundle


def fit(job: Job, origin: DataFrame | None = None) -> Trained:
    """All of training but the writing."""
    config = job.config
    job.run.source = config.name
    models = recipes(config.models)
    check_cluster(job.spark, models, config.workers)
    data = training_rows(job, origin)
    with job.step("Auditing for leaks"):
        audit = audit_columns(job, data)
    with job.step("Fitting"):
        fitted = fit_all(data.rows, models, data.split, config.seed, job.tell)
    with job.step("Calibrating and measuring"):
        entries = leaderboard(data.rows, fitted, data.split, config)
        stop_if_too_good(job, data, entries, audit)
    best = entries[0]
    job.note(*best.notes)
    job.terminal.leaderboard(entries, config.choose_by)
    shown = "test" if "test" in best.figures else "validation"
    job.terminal.lift(f"Lift of {best.name} on {shown} rows", best.figures[shown])
    alerts = best.figures[shown].metrics["alerts"].value or 0
    job.terminal.say(
        f"Alerts start at a score of {best.threshold:.4g}, which "
        f"{alerts / best.figures[shown].rows:.2%} of these rows reach. See `alerts` in the config."
    )
    sample = _sample(data, best.scorer, config.seed)
    bundle = Bundle(
        version=job.run.run_id,
        model=best.name,
        layout=data.layout,
        history=data.history,
        scorer=best.scorer,
        alert_threshold=best.threshold,
        profile=Profile.of(
            sample, best.scorer.numbers, best.scorer.categories, best.figures["validation"].curve
        ),
        assumes=assumptions(config, data.history is not None and data.history.uses_labels),
    )
    key = {"model_version": bundle.version, "source": config.name}
    figures = [
        replace(found, key=key | {"model": entry.name, "split": part})
        for entry in entries
        for part, found in entry.figures.items()
    ]
    figures += [replace(s, key=s.key | key | {"model": best.name}) for s in best.slices]
    return Trained(bundle, entries, figures, data, audit, sample)


def _sample(data: TrainingRows, scorer: Scorer, seed: int) -> pa.RecordBatch:
    share = min(PROFILE_ROWS, PROFILE_CELLS // len(scorer.columns)) / data.split.train.rows
    rows = data.rows.where((F.col(PART) == "train") & drawn(share, seed))
    return collected(rows, scorer.numbers, scorer.categories)

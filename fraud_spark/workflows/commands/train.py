"""`train`: audit, fit, compare, calibrate and save."""

from fraud_spark.inference.bundle.contents import Bundle, Manifest
from fraud_spark.runtime.threads import run_both
from fraud_spark.store.bundles import publish
from fraud_spark.store.metrics import write_metrics
from fraud_spark.store.mlflow_log import check_mlflow, log_training
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.reading import store_rejects
from fraud_spark.workflows.stages.reports import model_report
from fraud_spark.workflows.stages.training.fit import train_model
from fraud_spark.workflows.stages.training.promotion import promote_if_due


def train(job: Job) -> Bundle:
    config, warehouse = job.config, job.warehouse
    if config.mlflow:
        check_mlflow(config.mlflow)
    trained = train_model(job)
    version = job.run.model_version = trained.bundle.version
    folder = warehouse.registry.folder(version)
    page = warehouse.root / "reports" / f"{version}.html"

    def write_model() -> tuple[Manifest, str]:
        return trained.write_contents(folder), model_report(job, trained)

    def write_tables() -> None:
        if trained.evaluations:
            write_metrics(warehouse, trained.evaluations, replaces=None)
        store_rejects(job, trained.data.features.table, trained.data.features.counts, config.name)

    with job.step("Saving"):
        manifest, html = run_both(write_model, write_tables)[0]
        page.write(html.encode())
        publish(folder, manifest)
    job.run.report = page.path
    job.terminal.say(f'Saved "{trained.bundle.model}" as {folder}.')
    if config.mlflow:  # First, so that a job which fails here has changed nothing in force.
        log_training(config.mlflow, job.run, trained.evaluations, html)
    promote_if_due(job, trained)
    return trained.bundle

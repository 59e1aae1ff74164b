"""Gathers and writes the two HTML pages. They are imported late, since Altair is slow to load."""

from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.evaluation.monitoring.reviews import REVIEWED
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.inference.wording import titles
from fraud_spark.masking import masked
from fraud_spark.runtime.threads import run_parallel
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.training.result import TrainingResult, libraries

MAX_TRACKED_ROWS = 100_000
"""From each table, the latest periods first."""


def write_tracking_page(job: Job, bundle: Bundle) -> None:
    source = str(job.run.source)
    suffix = "" if source == job.config.name else f"-{sha256(source.encode()).hexdigest()[:8]}"
    page = job.warehouse.root / "reports" / f"{bundle.version}-tracking{suffix}.html"
    with job.step("Writing the report"):
        page.replace(tracking_report(job, bundle, source).encode())
    job.run.report = page.path


def model_report(job: Job, trained: TrainingResult) -> str:
    from fraud_spark.report.html.data import FeatureEffects, ReportData
    from fraud_spark.report.html.model import model_page

    bundle, schema = trained.bundle, trained.bundle.input_schema
    data = ReportData(
        version=bundle.version,
        config=job.config,
        record=job.run.record(),
        entries=trained.entries,
        profile=bundle.profile,
        sample=trained.sample,
        audit=trained.audit,
        effects=FeatureEffects.of(bundle.pipeline, bundle.profile.typical(), trained.sample),
        titles=schema.original_names | titles(bundle),
        roles=_roles(schema),
        left_out={schema.original_name(name): why for name, why in schema.left_out.items()},
        folds=len(trained.data.split.folds.sizes),
        libraries=libraries(),
        race=trained.race.outcomes,
    )
    return model_page(data)


def tracking_report(job: Job, bundle: Bundle, source: str) -> str:
    from fraud_spark.report.html.tracking import TRACKED_METRICS, TrackingData, tracking_page

    of_source, split = F.col("source") == source, F.col("split")
    held_out = (
        split.isin("validation", "test") & (F.col("period") == ALL) & (F.col("segment") == ALL)
    )
    shown = F.col("metric").isin(*TRACKED_METRICS) & (
        held_out | (of_source & (split == "production"))
    )
    shown |= of_source & (split == REVIEWED)
    wanted = {"metrics": shown, "drift": of_source, "bands": of_source}
    metrics, drift, bands = run_parallel(
        [partial(_read_rows, job, bundle, *table) for table in wanted.items()]
    )
    return tracking_page(
        TrackingData(
            bundle.version, bundle.model, masked(source), titles(bundle), metrics, drift, bands
        )
    )


def _read_rows(job: Job, bundle: Bundle, name: str, wanted: Column) -> list[dict[str, Any]]:
    table = job.warehouse.table(name)
    if not table.exists():
        return []
    of_model = (F.col("model_version") == bundle.version) & (F.col("model") == bundle.model)
    rows = table.read().where(of_model & wanted).drop("model_version", "model", "source")
    latest = [row.asDict() for row in rows.orderBy(F.desc("period")).take(MAX_TRACKED_ROWS)]
    cut_short = latest[-1]["period"] if len(latest) == MAX_TRACKED_ROWS else None
    return [row for row in latest if row["period"] != cut_short]


def _roles(schema: InputSchema) -> dict[str, str]:
    roles: dict[str, Sequence[str | None]] = {
        "Label": [schema.label],
        "Id": [schema.id],
        "Time": [schema.time],
        "Amount": [schema.amount],
        "Entities": schema.entities,
    }
    named = {
        role: ", ".join(schema.original_name(name) for name in columns if name)
        for role, columns in roles.items()
    }
    return {role: text for role, text in named.items() if text}

"""Gathers what the two HTML pages show. They are imported late, because Altair is slow to load."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.data.layout import Layout
from fraud_spark.evaluation.slices import ALL
from fraud_spark.masking import masked
from fraud_spark.report.wording import titles
from fraud_spark.store.bundle import Bundle
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.trained import Trained, libraries

MAX_TRACKED_ROWS = 100_000
"""From each table, the latest periods first."""


def model_report(job: Job, trained: Trained) -> str:
    from fraud_spark.report.html.facts import Effects, Facts
    from fraud_spark.report.html.model import model_page

    bundle, layout = trained.bundle, trained.bundle.layout
    facts = Facts(
        version=bundle.version,
        config=job.config,
        record=job.run.record(),
        entries=trained.entries,
        profile=bundle.profile,
        sample=trained.sample,
        audit=trained.audit,
        effects=Effects.of(bundle.scorer, bundle.profile.typical(), trained.sample),
        titles=layout.spelt | titles(bundle),
        roles=_roles(layout),
        left_out={layout.spelling(name): why for name, why in layout.left_out.items()},
        folds=len(trained.data.split.folds.sizes),
        libraries=libraries(),
    )
    return model_page(facts)


def tracking_report(job: Job, bundle: Bundle, source: str) -> str:
    from fraud_spark.report.html.tracking import READ, Tracked, tracking_page

    own, split = F.col("source") == source, F.col("split")
    held_out = (
        split.isin("validation", "test") & (F.col("period") == ALL) & (F.col("segment") == ALL)
    )
    measured = F.col("metric").isin(*READ) & (held_out | (own & (split == "production")))
    wanted = {"metrics": measured, "drift": own, "bands": own}
    metrics, drift, bands = session.side_by_side(
        [partial(_stored, job, bundle, *table) for table in wanted.items()]
    )
    return tracking_page(
        Tracked(bundle.version, bundle.model, masked(source), titles(bundle), metrics, drift, bands)
    )


def _stored(job: Job, bundle: Bundle, name: str, wanted: Column) -> list[dict[str, Any]]:
    table = job.warehouse.table(name)
    if not table.exists():
        return []
    its = (F.col("model_version") == bundle.version) & (F.col("model") == bundle.model)
    rows = table.read().where(its & wanted).drop("model_version", "model", "source")
    found = [row.asDict() for row in rows.orderBy(F.desc("period")).take(MAX_TRACKED_ROWS)]
    cut_short = found[-1]["period"] if len(found) == MAX_TRACKED_ROWS else None
    return [row for row in found if row["period"] != cut_short]


def _roles(layout: Layout) -> dict[str, str]:
    roles: dict[str, Sequence[str | None]] = {
        "Label": [layout.label],
        "Id": [layout.id],
        "Time": [layout.time],
        "Amount": [layout.amount],
        "Entities": layout.entities,
    }
    named = {
        role: ", ".join(layout.spelling(name) for name in columns if name)
        for role, columns in roles.items()
    }
    return {role: text for role, text in named.items() if text}

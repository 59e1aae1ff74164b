"""Measures one model version's stored scores against the labels that have arrived."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.extra_columns import evaluation_columns, evaluation_sql
from fraud_spark.data.labels.maturity import mature_labels, needs_whole_table
from fraud_spark.data.table import read_table
from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.metrics.slices import ALL, DAY, Grain, period_of
from fraud_spark.evaluation.monitoring.bands import BandRate, band_rates
from fraud_spark.evaluation.monitoring.production import evaluate_production, ranking_only
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.names import AMOUNT, ID, INPUT_HASH, LABEL, SCORE, TIME
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.threads import run_both
from fraud_spark.store.bundles import read_training_keys
from fraud_spark.store.metrics import write_metrics
from fraud_spark.store.scores import WAS_IN_FORCE, ScoreStore
from fraud_spark.store.tracking import write_by_period
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.row_hashes import is_dated, unseen
from fraud_spark.workflows.stages.selection import Selection

Days = Mapping[str, Sequence[date]]
"""For `scores` and `shadow_scores`, the days to take from each."""


def evaluate_version(
    job: Job,
    selection: Selection,
    bundle: Bundle,
    days: Days,
    grain: Grain | None = None,
    ids_checked: bool = False,
) -> None:
    with job.step("Evaluating"):
        stored = _stored_rows(ScoreStore(job.warehouse, selection.source_name(job)), bundle, days)
        rows, total = run_both(
            lambda: _labelled(job, selection, bundle, stored, ids_checked), stored.count
        )
        figures, bands = _measured(job, selection, bundle, rows, grain)
    _tell(job, selection, bundle, figures, bands, total)


def _measured(
    job: Job,
    selection: Selection,
    bundle: Bundle,
    rows: DataFrame,
    grain: Grain | None,
) -> tuple[list[Evaluation], dict[str, list[BandRate]]]:
    """The figures and the bands, which are written to their tables."""
    key = {"model_version": bundle.version, "source": selection.source_name(job)}
    period = period_of(F.col(DAY), grain) if grain else F.lit(selection.label)
    known = rows.where(F.col(LABEL).isNotNull())
    figures, bands = run_both(
        lambda: evaluate_production(known, job.config, bundle.alert_threshold, grain),
        lambda: band_rates(rows, period, bundle.profile.bands, bundle.alert_threshold),
    )
    named = key | {"model": bundle.model, "split": "production"}
    figures = [
        replace(found, key=found.key | named | {"period": selection.label})
        if found.key["period"] == ALL
        else replace(found, key=found.key | named)
        for found in figures
        if found.key["period"] != selection.label or selection.label == ALL
    ]
    if bundle.pipeline.gives_percentiles:
        figures = [*map(ranking_only, figures)]
        bands = {p: [replace(b, expected_rate=None) for b in own] for p, own in bands.items()}
    replaced = key | {"split": "production", "period": [selection.label, *bands]}
    run_both(
        lambda: write_metrics(job.warehouse, figures, replaced),
        lambda: write_by_period(job.warehouse, "bands", bundle, key["source"], bands),
    )
    return figures, bands


def _tell(
    job: Job,
    selection: Selection,
    bundle: Bundle,
    figures: Sequence[Evaluation],
    bands: Mapping[str, Sequence[BandRate]],
    total: int,
) -> None:
    fresh = sum(band.rows for found in bands.values() for band in found)
    unknown = sum(band.unknown for found in bands.values() for band in found)
    counts = {"trained_on": total - fresh, "unknown": unknown, "evaluated": fresh - unknown}
    job.run.counts |= {name: job.run.counts.get(name, 0) + n for name, n in counts.items()}
    job.note(
        f"Of {total:,} scores by model {bundle.version}, {total - fresh:,} are of the rows that "
        f"it was trained from and {unknown:,} have labels that are still unknown. That leaves "
        f"{fresh - unknown:,} to evaluate."
    )
    for found in figures:
        if (found.key["period"], found.key["segment"]) == (selection.label, ALL):
            job.terminal.lift("Lift in production", found)
    if fresh > unknown:
        job.terminal.bands([band for found in bands.values() for band in found])


def _labelled(
    job: Job, selection: Selection, bundle: Bundle, stored: DataFrame, ids_checked: bool
) -> DataFrame:
    """The stored scores of rows that the model never saw, with their labels as of now."""
    config, schema = job.config, bundle.input_schema
    whole = needs_whole_table(config) or not schema.time
    span = (None, None) if whole else selection.span(config, schema)
    table = read_table(
        job.spark,
        config,
        origin=selection.input,
        schema=schema,
        span=span,
        extras=evaluation_columns(config),
    )
    if not ids_checked:
        table.check_ids()
    job.run.input_version = table.version
    labelled = mature_labels(table.rows, config, schema.time_unit, whole=False)
    job.note(*labelled.notes)
    labels = labelled.rows.selectExpr(ID, LABEL, AMOUNT, *evaluation_sql(labelled.rows, schema))
    fresh = _unseen(job, selection, bundle, stored)
    return checkpoint(fresh.join(labels.hint("shuffle_hash"), ID, "left").drop(ID, INPUT_HASH))


def _unseen(job: Job, selection: Selection, bundle: Bundle, rows: DataFrame) -> DataFrame:
    keys = read_training_keys(job.warehouse.registry.folder(bundle.version))
    if bundle.warm_up_until is not None and selection.input is None:
        rows = rows.where(F.unix_micros(TIME) >= bundle.warm_up_until)
    return unseen(rows, keys, bundle.input_schema, own_input=selection.input is None)


def _stored_rows(stored: ScoreStore, bundle: Bundle, days: Days) -> DataFrame:
    """One score for each id: the one in force, else one that was, else that of the latest day."""
    names = {
        "id": ID,
        "event_time": TIME,
        "score": SCORE,
        "input_hash": INPUT_HASH,
        "score_date": DAY,
    }
    parts = [
        rows.where(F.col("model_version") == bundle.version).select(
            *(F.col(name).alias(ours) for name, ours in names.items()),
            (F.lit(2) if table == "scores" else F.col(WAS_IN_FORCE).cast("int")).alias("_standing"),
        )
        for table, its_days in days.items()
        if (rows := stored.read(table, its_days)) is not None
    ]
    rows = reduce(DataFrame.union, parts)
    if list(days) == ["scores"] and (is_dated(bundle.input_schema) or len(days["scores"]) == 1):
        return rows.drop("_standing")
    latest = F.max(F.struct("_standing", DAY, TIME, SCORE, INPUT_HASH)).alias("latest")
    return rows.groupBy(ID).agg(latest).select(ID, "latest.*").drop("_standing")

"""Evaluates one model version's stored scores against the labels that have arrived."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce
from itertools import chain

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.extra_columns import evaluation_columns, evaluation_sql
from fraud_spark.data.labels.maturity import mature_labels, needs_whole_table
from fraud_spark.data.table import InputTable, read_table
from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.metrics.slices import ALL, DAY, Grain, period_of
from fraud_spark.evaluation.monitoring.bands import BandRate, band_rates
from fraud_spark.evaluation.monitoring.production import evaluate_production, ranking_only
from fraud_spark.evaluation.monitoring.reviews import REVIEWED, hit_rates
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.names import AMOUNT, ID, INPUT_HASH, LABEL, SCORE, TIME, VERDICT
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.threads import run_both
from fraud_spark.store.bundles import read_training_keys
from fraud_spark.store.metrics import write_metrics, write_period_metrics
from fraud_spark.store.scores import IN_FORCE, WAS_IN_FORCE, ScoreStore
from fraud_spark.store.tracking import write_by_period
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.row_hashes import drop_training_rows, is_dated
from fraud_spark.workflows.stages.selection import Selection

Days = Mapping[str, Sequence[date]]
"""For `scores` and `shadow_scores`, the days to take from each."""


def read_labels(job: Job, selection: Selection, schema: InputSchema) -> InputTable:
    """The selected rows, and any others that the maturity of their labels depends on."""
    config = job.config
    whole = needs_whole_table(config) or not schema.time
    span = (None, None) if whole else selection.span(config, schema)
    extras = evaluation_columns(config)
    return read_table(
        job.spark,
        config,
        origin=selection.input,
        schema=schema,
        span=span,
        extras=extras,
        joined=schema.entities[:1],
    )


def evaluate_version(
    job: Job,
    selection: Selection,
    bundle: Bundle,
    labels: InputTable,
    days: Days,
    grain: Grain | None = None,
) -> None:
    """Writes `lift`, `metrics` and `bands`. The ids of `labels` must be distinct."""
    store, threshold = selection.score_store(job), bundle.alert_threshold
    period = period_of(F.col(DAY), grain) if grain else F.lit(selection.label)
    key = {"model_version": bundle.version, "source": store.source, "split": "production"}
    with job.step("Evaluating"):
        scores = _stored_rows(store, bundle, days)
        rows, total = run_both(
            lambda: _join_labels(job, selection, bundle, scores, labels), scores.count
        )
        labelled = rows.where(F.col(LABEL).isNotNull())
        evaluations, bands = run_both(
            lambda: evaluate_production(labelled, job.config, threshold, grain),
            lambda: band_rates(rows, period, bundle.profile.bands, threshold),
        )
        evaluations = _with_keys(evaluations, key | {"model": bundle.model}, selection.label)
        if bundle.pipeline.gives_percentiles:
            evaluations = [*map(ranking_only, evaluations)]
            bands = {p: [replace(band, expected_rate=None) for band in bands[p]] for p in bands}
        replaced = key | {"period": [selection.label, *bands]}
        run_both(
            lambda: write_metrics(job.warehouse, evaluations, replaced),
            lambda: write_by_period(job.warehouse, "bands", bundle, store.source, bands),
        )
    rates = [*chain(*bands.values())]
    _record_counts(job, bundle.version, rates, total)
    for evaluation in evaluations:
        if (evaluation.key["period"], evaluation.key["segment"]) == (selection.label, ALL):
            job.terminal.lift("Lift in production", evaluation)
    if any(band.rows > band.unknown for band in rates):
        job.terminal.bands(rates)
    # Analysts never saw a challenger's alerts, other than those that it shares with the champion.
    if VERDICT in rows.columns and IN_FORCE in days:
        in_force = rows.where(F.col(DAY).isin(*days[IN_FORCE]))
        if by_period := hit_rates(in_force, threshold, selection.label):
            reviewed = key | {"model": bundle.model, "split": REVIEWED}
            write_period_metrics(job.warehouse, reviewed, by_period)
            job.terminal.hit_rates(by_period)


def _with_keys(evaluations: list[Evaluation], key: dict[str, str], label: str) -> list[Evaluation]:
    """`all` is stored as the selection's `label`, in place of a period of the same name."""
    return [
        replace(
            evaluation, key=evaluation.key | key | {"period": label if period == ALL else period}
        )
        for evaluation in evaluations
        if (period := evaluation.key["period"]) != label or label == ALL
    ]


def _record_counts(job: Job, version: str, bands: Sequence[BandRate], total: int) -> None:
    unseen, unknown = sum(band.rows for band in bands), sum(band.unknown for band in bands)
    counts = {"trained_on": total - unseen, "unknown": unknown, "evaluated": unseen - unknown}
    job.run.counts |= {name: job.run.counts.get(name, 0) + n for name, n in counts.items()}
    job.note(
        f"Of {total:,} scores by model {version}, {total - unseen:,} are of the rows that "
        f"it was trained from and {unknown:,} have labels that are still unknown. That leaves "
        f"{unseen - unknown:,} to evaluate."
    )


def _join_labels(
    job: Job, selection: Selection, bundle: Bundle, scores: DataFrame, table: InputTable
) -> DataFrame:
    """The stored scores of rows that the model never saw, with their labels as of now."""
    schema, same_input = bundle.input_schema, selection.input is None
    job.run.input_version = table.version
    mature = mature_labels(table.rows, job.config, schema.time_unit)
    job.note(*mature.notes)
    labels = mature.rows.selectExpr(ID, LABEL, AMOUNT, *evaluation_sql(mature.rows, schema))
    if mature.verdicts is not None:
        labels = labels.join(mature.verdicts, ID, "left")
    keys = read_training_keys(job.warehouse.registry.folder(bundle.version))
    if bundle.warm_up_until is not None and same_input:
        scores = scores.where(F.unix_micros(TIME) >= bundle.warm_up_until)
    unseen = drop_training_rows(scores, keys, schema, same_input)
    return checkpoint(unseen.join(labels.hint("shuffle_hash"), ID, "left").drop(ID, INPUT_HASH))


def _stored_rows(store: ScoreStore, bundle: Bundle, days: Days) -> DataFrame:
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
            *(F.col(name).alias(alias) for name, alias in names.items()),
            (F.lit(2) if table == "scores" else F.col(WAS_IN_FORCE).cast("int")).alias("_priority"),
        )
        for table, table_days in days.items()
        if (rows := store.read(table, table_days)) is not None
    ]
    rows = reduce(DataFrame.union, parts)
    if list(days) == ["scores"] and (is_dated(bundle.input_schema) or len(days["scores"]) == 1):
        return rows.drop("_priority")
    latest = F.max(F.struct("_priority", DAY, TIME, SCORE, INPUT_HASH)).alias("latest")
    return rows.groupBy(ID).agg(latest).select(ID, "latest.*").drop("_priority")

"""`evaluate`: lift and metrics of stored scores whose labels have arrived."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.data.extras import measured_columns, measures_of
from fraud_spark.data.labels import needs_whole_table, settled_labels
from fraud_spark.data.table import read_table
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.assess import Assessment
from fraud_spark.evaluation.bands import BandRate, band_rates
from fraud_spark.evaluation.production import judge, ranking_only
from fraud_spark.evaluation.slices import ALL, DAY, Grain, period_of
from fraud_spark.names import (
    AMOUNT,
    ID,
    INPUT_HASH,
    LABEL,
    SCORE,
    TIME,
)
from fraud_spark.store.bundle import Bundle, seen_keys
from fraud_spark.store.figures import write_figures
from fraud_spark.store.scores import WAS_IN_FORCE, Scores
from fraud_spark.store.tracking import write_by_period
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.seen import is_dated, unseen
from fraud_spark.workflows.selection import Selection

Days = Mapping[str, Sequence[date]]
"""For `scores` and `shadow_scores`, the days to take from each."""


def evaluate(job: Job, selection: Selection, grain: Grain | None) -> list[Bundle]:
    """Returns the model versions that were evaluated."""
    selection = selection.resolved(job).widened(grain)
    source = job.run.source = selection.source_name(job)
    job.run.period = selection.label
    registry = job.warehouse.registry
    registry.load(selection.model)
    bundles = []
    for version, days in _stored_days(Scores(job.warehouse, source), selection).items():
        bundles.append(registry.load(version))
        evaluate_version(job, selection, bundles[-1], days, grain)
    return bundles


def evaluate_version(
    job: Job,
    selection: Selection,
    bundle: Bundle,
    days: Days,
    grain: Grain | None = None,
    ids_checked: bool = False,
) -> None:
    with job.step("Evaluating"):
        stored = _stored_rows(Scores(job.warehouse, selection.source_name(job)), bundle, days)
        rows, total = session.together(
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
) -> tuple[list[Assessment], dict[str, list[BandRate]]]:
    """The figures and the bands, which are written to their tables."""
    key = {"model_version": bundle.version, "source": selection.source_name(job)}
    period = period_of(F.col(DAY), grain) if grain else F.lit(selection.label)
    known = rows.where(F.col(LABEL).isNotNull())
    figures, bands = session.together(
        lambda: judge(known, job.config, bundle.alert_threshold, grain),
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
    if bundle.scorer.gives_percentiles:
        figures = [*map(ranking_only, figures)]
        bands = {p: [replace(b, expected_rate=None) for b in own] for p, own in bands.items()}
    replaced = key | {"split": "production", "period": [selection.label, *bands]}
    session.together(
        lambda: write_figures(job.warehouse, figures, replaced),
        lambda: write_by_period(job.warehouse, "bands", bundle, key["source"], bands),
    )
    return figures, bands


def _tell(
    job: Job,
    selection: Selection,
    bundle: Bundle,
    figures: Sequence[Assessment],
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
    config, layout = job.config, bundle.layout
    whole = needs_whole_table(config) or not layout.time
    span = (None, None) if whole else selection.span(config, layout)
    table = read_table(
        job.spark,
        config,
        origin=selection.input,
        layout=layout,
        span=span,
        extras=measured_columns(config),
    )
    if not ids_checked:
        table.check_ids()
    job.run.input_version = table.version
    labelled = settled_labels(table.rows, config, layout.time_unit, whole=False)
    job.note(*labelled.notes)
    labels = labelled.rows.selectExpr(ID, LABEL, AMOUNT, *measures_of(labelled.rows, layout))
    fresh = _unseen(job, selection, bundle, stored)
    return session.materialised(
        fresh.join(labels.hint("shuffle_hash"), ID, "left").drop(ID, INPUT_HASH)
    )


def _unseen(job: Job, selection: Selection, bundle: Bundle, rows: DataFrame) -> DataFrame:
    keys = seen_keys(job.warehouse.registry.folder(bundle.version))
    if bundle.warm_up_until is not None and selection.input is None:
        rows = rows.where(F.unix_micros(TIME) >= bundle.warm_up_until)
    return unseen(rows, keys, bundle.layout, own_input=selection.input is None)


def _stored_days(stored: Scores, selection: Selection) -> dict[str, Days]:
    """The versions in force on the selected days or, given one, that version wherever it is."""
    found: dict[str, dict[str, list[date]]] = defaultdict(lambda: defaultdict(list))
    for table in ("scores", "shadow_scores") if selection.model else ("scores",):
        for held in stored.stored_days(table):
            if selection.covers(held.day) and selection.model in (None, held.version):
                found[held.version][table].append(held.day)
    if not found:
        raise BadInput(
            f'There are no stored scores of source "{stored.source}" for this selection. '
            "Run `fraud-spark score` with the same options first."
        )
    return dict(found)


def _stored_rows(stored: Scores, bundle: Bundle, days: Days) -> DataFrame:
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
    if list(days) == ["scores"] and (is_dated(bundle.layout) or len(days["scores"]) == 1):
        return rows.drop("_standing")
    latest = F.max(F.struct("_standing", DAY, TIME, SCORE, INPUT_HASH)).alias("latest")
    return rows.groupBy(ID).agg(latest).select(ID, "latest.*").drop("_standing")

"""`evaluate`: lift and metrics of stored scores whose labels have arrived."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.data.labels import settled_labels
from fraud_spark.data.table import Table, read_table
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.assess import assess
from fraud_spark.names import AMOUNT, ID, INPUT_HASH, LABEL, SCORE, TIME
from fraud_spark.store.bundle import Bundle, seen_keys
from fraud_spark.store.figures import write_figures
from fraud_spark.store.scores import Scores
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.seen import unseen
from fraud_spark.workflows.selection import Selection

Days = Mapping[str, Sequence[date]]
"""For `scores` and `shadow_scores`, the days to take from each."""


def evaluate(job: Job, selection: Selection) -> None:
    source = job.run.source = selection.source_name(job)
    job.run.period = selection.label
    registry, config = job.warehouse.registry, job.config
    registry.load(selection.model)
    for version, days in _stored_days(Scores(job.warehouse, source), selection).items():
        bundle = registry.load(version)
        # How old a loan is, or how far its vintage has run, shows only in the whole table.
        whole = config.label_horizon or config.input.profile
        span = (None, None) if whole else selection.span(config, bundle.layout)
        table = read_table(
            job.spark, config, origin=selection.input, layout=bundle.layout, span=span
        )
        table.check_ids()
        job.run.input_version = table.version
        evaluate_version(job, selection, bundle, table, days)


def evaluate_version(
    job: Job, selection: Selection, bundle: Bundle, table: Table, days: Days
) -> None:
    config, source = job.config, selection.source_name(job)
    with job.step("Evaluating"):
        labelled = settled_labels(table.rows, config, bundle.layout.time_unit, whole=False)
        stored = _stored_rows(Scores(job.warehouse, source), bundle, days)
        keys = seen_keys(job.warehouse.registry.folder(bundle.version))
        fresh = unseen(stored, keys, bundle.layout, own_input=selection.input is None)
        labels = labelled.rows.select(ID, LABEL, AMOUNT).hint("shuffle_hash")
        rows = session.materialised(fresh.join(labels, ID, "left").select(SCORE, LABEL, AMOUNT))
        total, new = stored.count(), rows.count()
        figures = assess(
            rows.where(F.col(LABEL).isNotNull()), [], quantiles=config.quantiles, seed=config.seed
        )
        known = sum(found.rows for found in figures)
        key = {
            "model_version": bundle.version,
            "source": source,
            "split": "production",
            "period": selection.label,
        }
        figures = [replace(found, key=key | {"model": bundle.model}) for found in figures]
        write_figures(job.warehouse, figures, key)
    for name, count in {
        "trained_on": total - new,
        "unknown": new - known,
        "evaluated": known,
    }.items():
        job.run.counts[name] = job.run.counts.get(name, 0) + count
    job.note(
        *labelled.notes,
        f"Of {total:,} scores by model {bundle.version}, {total - new:,} are of its own training "
        f"rows and {new - known:,} have labels that are still unknown. That leaves {known:,} to evaluate.",
    )
    for found in figures:
        job.terminal.lift("Lift in production", found)


def _stored_days(stored: Scores, selection: Selection) -> dict[str, Days]:
    """The versions in force on the selected days or, given one, that version wherever it is."""
    found: dict[tuple[str, date], str] = {}
    for table in ("shadow_scores", "scores") if selection.model else ("scores",):
        for held in stored.held(table):
            if selection.covers(held.day) and selection.model in (None, held.version):
                found[held.version, held.day] = table
    if not found:
        raise BadInput(
            f'There are no stored scores of source "{stored.source}" for this selection. '
            "Run `fraud-spark score` with the same options first."
        )
    versions: dict[str, dict[str, list[date]]] = defaultdict(lambda: defaultdict(list))
    for (version, day), table in found.items():
        versions[version][table].append(day)
    return dict(versions)


def _stored_rows(stored: Scores, bundle: Bundle, days: Days) -> DataFrame:
    columns = {
        "id": ID,
        "event_time": TIME,
        "score": SCORE,
        "input_hash": INPUT_HASH,
        "score_date": "_day",
    }
    parts = [
        rows.where(F.col("model_version") == bundle.version)
        .select(*columns)
        .toDF(*columns.values())
        for table, its_days in days.items()
        if (rows := stored.read(table, its_days)) is not None
    ]
    rows = reduce(DataFrame.union, parts)
    if bundle.layout.time or sum(map(len, days.values())) == 1:
        return rows
    # With no time column the same row may be scored on many days. Its latest score counts.
    latest = F.max_by(F.struct(TIME, SCORE, INPUT_HASH, "_day"), "_day").alias("latest")
    return rows.groupBy(ID).agg(latest).select(ID, "latest.*")

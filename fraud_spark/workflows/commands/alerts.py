"""`alerts`: the ranked queue of stored alerts, as CSV."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.data.extra_columns import ExtraColumn
from fraud_spark.data.schema.sensitive import MASK
from fraud_spark.data.table import read_table
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.names import ID, KEPT
from fraud_spark.report.queue import queue_csv
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.cases import CASE, CASE_ALERTS, entity_of, with_cases
from fraud_spark.workflows.stages.selection import Selection

_BOOKKEEPING = ("alert", "source", "run_id", "input_hash", "score_date")
_MAX_ROWS = 100_000


@dataclass(frozen=True)
class QueueLayout:
    top: int
    """The most rows or, with `cases`, the most cases."""
    per: str | None = None
    cases: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not all(map(str.strip, self.cases)):
            raise BadInput("--cases takes columns with commas between them, as in card,device.")


def alerts(
    job: Job, selection: Selection, day: date, layout: QueueLayout, output: str | None
) -> None:
    file = StoragePath(job.spark, output) if output else None
    if file and file.is_folder():
        raise BadInput(f"--output: {output} is a folder. Give the name of a file.")
    text = _queue_text(job, selection.resolved(job), day, layout)
    if file:
        file.replace(text.encode("utf-8-sig"))
    else:
        print(text, end="")


def _queue_text(job: Job, selection: Selection, day: date, layout: QueueLayout) -> str:
    store = selection.score_store(job)
    job.run.source, job.run.period = store.source, selection.label
    rows = store.read("scores", [day])
    if rows is None or rows.isEmpty():
        raise BadInput(
            f'There are no scores of source "{store.source}" for {selection.day}. '
            "Run `fraud-spark score` first."
        )
    queue = rows.where("alert").drop(*_BOOKKEEPING)
    total = queue.count()
    if layout.per or layout.cases:
        queue = _grouped(job, selection, queue, layout)
    lists = (name for name, kind in queue.dtypes if kind == "array<string>")
    as_text = queue.withColumns(
        {"event_time": F.date_format("event_time", "yyyy-MM-dd HH:mm:ss")}
        | {name: F.array_join(name, "; ") for name in lists}
    )
    times = [name for name, kind in as_text.dtypes if kind.startswith("timestamp")]
    as_text = as_text.withColumns({name: F.col(name).cast("string") for name in times})
    order = [*([F.col(CASE)] if layout.cases else []), F.desc("score"), F.col("id")]
    exported = as_text.orderBy(*order).take(_MAX_ROWS if layout.cases else layout.top)
    job.run.counts |= {"alerts": total, "exported": len(exported)}
    cases = ""
    if layout.cases:
        job.run.counts["cases"] = len({row[CASE] for row in exported})
        cases = f" in {job.run.counts['cases']:,} cases"
    job.note(f"Exported {len(exported):,} rows{cases} for the {total:,} alerts of {selection.day}.")
    if layout.cases and len(exported) == _MAX_ROWS:
        job.note("That is the most that are exported, so the last case may be cut short.")
    return queue_csv(as_text.columns, exported)


def _grouped(job: Job, selection: Selection, queue: DataFrame, layout: QueueLayout) -> DataFrame:
    schema = job.warehouse.registry.load(None).input_schema
    given = dict.fromkeys(layout.cases, "--cases") | ({layout.per: "--per"} if layout.per else {})
    lacking = [
        ExtraColumn(option, name, KEPT, "text")
        for name, option in given.items()
        if not column_names.find(name, queue.columns)
    ]
    sensitive: list[str] = []
    if lacking:
        entities, sensitive = _entities(job, selection, schema, lacking)
        queue = queue.join(entities, "id", "left")
    # The values are shown beside the case's own columns, as `keep` does beside the score's.
    taken = {name: f"input_{name}" for name in (CASE, CASE_ALERTS) if layout.cases}
    names = {name: str(column_names.find(name, queue.columns)) for name in given}
    names = {name: taken.get(found, found) for name, found in names.items()}
    queue = queue.withColumnsRenamed(taken)
    if layout.cases:
        queue = with_cases(queue, [names[name] for name in layout.cases], schema.same_entities)
        queue = queue.where(F.col(CASE) <= layout.top)
    if layout.per:
        queue = _worst_per_entity(queue, names[layout.per], [CASE] if layout.cases else [])
    shown = (taken.get(name, name) for name in sensitive)
    return queue.withColumns({name: F.when(F.col(name).isNotNull(), MASK) for name in shown})


def _worst_per_entity(queue: DataFrame, name: str, within: list[str]) -> DataFrame:
    """One line for each card, say: its riskiest alert, and how many it has."""
    entity = entity_of(queue, name)
    # A row with no entity has a line of its own.
    group = Window.partitionBy(*within, entity, F.when(entity.isNull(), F.col("id")))
    rank = F.row_number().over(group.orderBy(F.desc("score"), "id"))
    ranked = queue.withColumns({"_rank": rank, "alerts": F.count("*").over(group)})
    return ranked.where(F.col("_rank") == 1).drop("_rank")


def _entities(
    job: Job, selection: Selection, schema: InputSchema, wanted: Sequence[ExtraColumn]
) -> tuple[DataFrame, list[str]]:
    """Those columns of the input by `id`, and which of them are sensitive."""
    if not selection.input and selection.source_name(job) != job.config.name:
        raise BadInput(
            f'{wanted[0].setting} needs the rows of source "{selection.source}". Add --input.'
        )
    distinct = {schema.find(it.name) or column_names.normalize(it.name): it for it in wanted}
    table = read_table(
        job.spark,
        job.config,
        origin=selection.input,
        schema=schema,
        span=selection.span(job.config, schema),
        extras=list(distinct.values()),
        joined=(),
    )
    kept = [name for name in table.rows.columns if name.startswith(KEPT)]
    names = [name.removeprefix(KEPT) for name in kept]
    sensitive = [name for name in names if name in table.schema.sensitive]
    return table.rows.select(ID, *kept).toDF("id", *names), sensitive

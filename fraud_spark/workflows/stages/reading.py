"""Accounts for every row of an input before a job uses it."""

from collections.abc import Iterable

from pyspark.sql import functions as F

from fraud_spark.data.table import InputTable, RowCounts
from fraud_spark.errors import BadInput, GateFailed
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.runtime.threads import run_both
from fraud_spark.workflows.job import Job

_ACCOUNTS = ("rows_in", "usable", "rejected", "filtered", "skipped")


def count_rows(
    job: Job, table: InputTable, prefix: str = "", classes: bool = True, check_ids: bool = True
) -> RowCounts:
    """Count the rows, check their ids, and say where each row went."""
    counts, _ = run_both(
        lambda: table.count(classes), table.check_ids if check_ids else lambda: None
    )
    job.run.input_version = table.version
    job.run.counts |= {prefix + name: getattr(counts, name) for name in _ACCOUNTS}
    others = [f"{n:,} {name}" for name in _ACCOUNTS[2:] if (n := getattr(counts, name))]
    job.note(
        f"Read {counts.rows_in:,} rows: {', '.join([f'{counts.usable:,} usable', *others])}.",
        *table.notes,
    )
    return counts


def check_look_back(job: Job, table: InputTable, gated: bool) -> None:
    """A row that is rejected or doubled there changes the history of the rows to score."""
    counts, _ = run_both(lambda: table.count(classes=False), table.check_ids)
    if gated:
        schema = table.schema
        stop_on_lacking_file(job, table, [*schema.entities, schema.amount])
    # A row with no time has no day. It was counted with the selected rows.
    if not (rejected := counts.rejected - counts.undated):
        return
    run, limit = job.run, job.config.gates.max_reject_share
    run.counts["look_back_rejected"] = run.counts.get("look_back_rejected", 0) + rejected
    share = rejected / (counts.usable + rejected)
    problem = (
        f"In the look-back, {rejected:,} rows ({share:.1%}) of {table.name} cannot be used: "
        f"{_causes(counts)}."
    )
    if gated and share > limit:
        raise GateFailed(
            f"{problem} That is over the limit of {limit:.1%}, and the history would be wrong. "
            "Mend them, or raise gates.max_reject_share."
        )
    job.note(problem)


def stop_on_lacking_file(job: Job, table: InputTable, columns: Iterable[str | None]) -> None:
    if job.config.gates.broken_input and (found := table.file_lacking(columns)):
        raise GateFailed(
            f'The input looks broken: the file {found[0]} has no column "{found[1]}", which the '
            "model reads. Export it again or, if it is right, set gates.broken_input: false."
        )


def stop_if_changed(table: InputTable, found: int, expected: int) -> None:
    if found != expected:
        raise GateFailed(
            f"{table.name} changed while it was being read: it had {expected:,} rows, and then "
            f"{found:,}. Nothing was written. Run again once it has landed."
        )


def stop_if_empty(table: InputTable, counts: RowCounts) -> None:
    if not counts.usable:
        cause = " that pass input.where" if counts.filtered else ""
        raise BadInput(f"{table.name} is empty: it has no rows{cause}.")


def store_rejects(
    job: Job,
    table: InputTable,
    counts: RowCounts,
    source: str,
    period: str = ALL,
    always: bool = False,
) -> None:
    """Also clears the rejects of an earlier read of the same rows, once those are mended."""
    stored = job.warehouse.table("rejects")
    if counts.rejected or always or stored.exists():
        key = {"source": source, "period": period}
        tags = {name: F.lit(value) for name, value in (key | {"run_id": job.run.run_id}).items()}
        rows = table.rejects if counts.rejected else table.rejects.limit(0)
        stored.replace(rows.withColumns(tags), key)


def stop_on_rejects(
    job: Job, table: InputTable, counts: RowCounts, source: str, period: str = ALL, excused: int = 0
) -> None:
    """The rejects of a stopped job are stored all the same, so that the user can see them."""
    if not counts.rejected:
        return
    blamed, limit = counts.rejected - excused, job.config.gates.max_reject_share
    share = blamed / max(1, counts.usable + blamed)
    causes = _causes(counts)
    if share <= limit:
        job.note(f"Rejected: {causes}.")
        return
    where = ""
    if job.config.output:
        store_rejects(job, table, counts, source, period)
        where = f" They are in {job.warehouse.table('rejects').path}."
    raise GateFailed(
        f"{blamed:,} rows ({share:.1%}) cannot be used, over the limit of {limit:.1%}: "
        f"{causes}.{where} Mend the input, or raise gates.max_reject_share."
    )


def _causes(counts: RowCounts) -> str:
    return "; ".join(f"{reason} ({count:,})" for reason, count in list(counts.reasons.items())[:3])

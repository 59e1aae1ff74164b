"""Accounts for every row of an input before a job uses it."""

from collections.abc import Iterable

from pyspark.sql import functions as F

from fraud_spark.data.table import InputTable, RowCounts
from fraud_spark.errors import BadInput, GateFailed
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.runtime.threads import run_both
from fraud_spark.workflows.job import Job

_COUNTS = ("rows_in", "usable", "rejected", "filtered", "skipped")


def count_rows(job: Job, table: InputTable, prefix: str = "") -> RowCounts:
    """Count the rows and check their ids."""
    counts, _ = run_both(table.count, table.check_ids)
    record_counts(job, table, counts, prefix)
    return counts


def record_counts(job: Job, table: InputTable, counts: RowCounts, prefix: str = "") -> None:
    """Say where each row went."""
    job.run.input_version = table.version
    job.run.counts |= {prefix + name: getattr(counts, name) for name in _COUNTS}
    others = [f"{n:,} {name}" for name in _COUNTS[2:] if (n := getattr(counts, name))]
    job.note(
        f"Read {counts.rows_in:,} rows: {', '.join([f'{counts.usable:,} usable', *others])}.",
        *table.notes,
    )


def stop_on_lacking_file(job: Job, table: InputTable, columns: Iterable[str | None]) -> None:
    if job.config.gates.broken_input and (lacking := table.file_lacking(columns)):
        raise GateFailed(
            f'The input looks broken: the file {lacking[0]} has no column "{lacking[1]}", which '
            "the model reads. Export it again or, if it is right, set gates.broken_input: false."
        )


def stop_if_changed(table: InputTable, actual: int, expected: int) -> None:
    if actual != expected:
        raise GateFailed(
            f"{table.name} changed while it was being read: it had {expected:,} rows, and then "
            f"{actual:,}. Nothing was written. Run again once it has landed."
        )


def stop_if_empty(table: InputTable, counts: RowCounts) -> None:
    if not counts.usable:
        cause = " that pass input.where" if counts.filtered else ""
        raise BadInput(f"{table.name} is empty: it has no rows{cause}.")


def store_rejects(
    job: Job, table: InputTable, counts: RowCounts, source: str, period: str = ALL
) -> None:
    """Also clears the rejects of an earlier read of the same rows, once those are mended."""
    if counts.rejected or job.warehouse.table("rejects").exists():
        write_rejects(job, table, counts, source, period)


def write_rejects(job: Job, table: InputTable, counts: RowCounts, source: str, period: str) -> None:
    rejects = table.rejects if counts.rejected else table.rejects.limit(0)
    key = {"source": source, "period": period}
    tags = {name: F.lit(value) for name, value in (key | {"run_id": job.run.run_id}).items()}
    job.warehouse.table("rejects").replace(rejects.withColumns(tags), key)


def stop_on_rejects(
    job: Job, table: InputTable, counts: RowCounts, source: str, period: str = ALL, exempt: int = 0
) -> None:
    """The rejects of a stopped job are stored all the same, so that the user can see them."""
    if not counts.rejected:
        return
    counted, limit = counts.rejected - exempt, job.config.gates.max_reject_share
    share = counted / max(1, counts.usable + counted)
    reasons = reject_reasons(counts)
    if share <= limit:
        job.note(f"Rejected: {reasons}.")
        return
    where = ""
    if job.config.output:
        write_rejects(job, table, counts, source, period)
        where = f" They are in {job.warehouse.table('rejects').path}."
    raise GateFailed(
        f"{counted:,} rows ({share:.1%}) cannot be used, over the limit of {limit:.1%}: "
        f"{reasons}.{where} Mend the input, or raise gates.max_reject_share."
    )


def reject_reasons(counts: RowCounts) -> str:
    return "; ".join(f"{reason} ({count:,})" for reason, count in list(counts.reasons.items())[:3])

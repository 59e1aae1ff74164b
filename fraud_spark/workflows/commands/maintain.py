"""`maintain`: compact the tables, and delete the files that no recent version needs."""

from fraud_spark.errors import BadInput
from fraud_spark.store.warehouse import PARTITIONS
from fraud_spark.workflows.job import Job


def maintain(job: Job, keep_days: int) -> None:
    tables = {name: job.warehouse.table(name) for name in PARTITIONS}
    tables = {name: table for name, table in tables.items() if table.exists()}
    if not tables:
        raise BadInput(f"There are no tables under {job.warehouse.root}.")
    for name, table in tables.items():
        with job.step(f"Compacting {name}"):
            removed, added = table.compact()
            postponed = table.vacuum(keep_days)
        job.run.counts[f"{name}_files_merged"] = removed
        job.terminal.say(f"{name}: merged {removed:,} files into {added:,}.")
        if postponed:
            job.note(
                f"{name}: old files are deleted from {postponed} on. Until then its log does not "
                f"show which were replaced in the last {keep_days} days."
            )

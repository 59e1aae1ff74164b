"""`score --follow`: `--new` after each commit to a Delta input."""

import re
from dataclasses import dataclass, field, replace
from hashlib import sha256

import delta
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.streaming import StreamingQuery

from fraud_spark.config.periods import Span
from fraud_spark.data.table import read_table
from fraud_spark.errors import BadInput
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.registry import new_run_id
from fraud_spark.store.runs import Run
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.scoring.incremental import score_new
from fraud_spark.workflows.stages.scoring.write import PinnedModel
from fraud_spark.workflows.stages.selection import Selection

POLL = "5 seconds"
_SCHEMA_CHANGED = re.compile("DELTA_SCHEMA_CHANGED|DELTA_STREAMING_INCOMPATIBLE_SCHEMA_CHANGE")
_KEEP_THE_ROWS = ("OPTIMIZE", "VACUUM START", "VACUUM END", "SET TBLPROPERTIES")


def follow(job: Job, selection: Selection, model: PinnedModel) -> None:
    """Until the job is stopped or fails."""
    follower = Follower(job, selection.resolved(job), model)
    query = follower.start()
    job.terminal.say("Following the input. Stop with Ctrl-C.")
    try:
        while running := follower.watch(query):
            query = running
    finally:
        query.stop()


@dataclass
class Follower:
    """Each batch of the stream is a job of its own."""

    job: Job
    selection: Selection
    model: PinnedModel
    failures: list[Exception] = field(default_factory=list)
    _compared_at: int | None = None
    """The input's version when the last batch began."""

    def start(self) -> StreamingQuery:
        job, selection, schema = self.job, self.selection, self.model.bundle.input_schema
        if (
            read_table(
                job.spark, job.config, origin=selection.input, schema=schema, joined=()
            ).version
            is None
        ):
            raise BadInput(
                "--follow needs a Delta table as its input. For other input, schedule --new."
            )
        reader = job.spark.readStream.format("delta").option("ignoreChanges", True)
        stream = reader.load(self._uri) if self._uri else reader.table(str(job.config.input.table))
        writer = stream.writeStream.option("checkpointLocation", self._checkpoint.uri)
        return writer.trigger(processingTime=POLL).foreachBatch(self._on_batch).start()

    def watch(self, query: StreamingQuery) -> StreamingQuery | None:
        """After a second: the query that is running, or None once it was stopped."""
        try:
            return None if query.awaitTermination(1) else query
        except Exception as error:
            if self.failures or not _SCHEMA_CHANGED.search(str(error)):
                raise (self.failures or [error])[0] from None
        # A stream cannot pass a change of columns. A new one begins by comparing every row.
        self.job.terminal.say("The input's columns have changed. Following it from here.")
        self._checkpoint.delete_folder()
        self._compared_at = None
        return self.start()

    @property
    def _checkpoint(self) -> StoragePath:
        followed = f"{self.selection.source_name(self.job)}/{self.selection.model}"
        return self.job.warehouse.root / "checkpoints" / sha256(followed.encode()).hexdigest()[:16]

    @property
    def _uri(self) -> str | None:
        path = self.selection.input or self.job.config.input.path
        return path and StoragePath(self.job.spark, path).uri

    def _on_batch(self, rows: DataFrame, _: int) -> None:
        job = self.job
        batch_job = replace(job, run=Run(new_run_id(), "score", job.config.name, job.run.config))
        try:
            with batch_job.recorded():
                appended = self._times(rows) if self._only_appended() else None
                score_new(batch_job, self.selection, self.model, appended=appended)
        except Exception as error:
            self.failures.append(error)
            raise

    def _only_appended(self) -> bool:
        """Since the last batch. The stream does not show what was deleted."""
        spark, since = self.job.spark, self._compared_at
        table = (
            delta.DeltaTable.forPath(spark, self._uri)
            if self._uri
            else delta.DeltaTable.forName(spark, str(self.job.config.input.table))
        )
        latest = self._compared_at = table.history(1).collect()[0].version
        if since is None:
            return False
        appends = F.col("operation").isin("WRITE", "STREAMING UPDATE") & (
            F.coalesce(*(F.col("operationParameters")[key] for key in ("mode", "outputMode")))
            == "Append"
        )
        harmless = F.coalesce(appends | F.col("operation").isin(*_KEEP_THE_ROWS), F.lit(False))
        # Ten more, in case commits land meanwhile.
        commits = table.history(latest - since + 10).where(F.col("version") > since)
        return commits.where(harmless & (F.col("version") <= latest)).count() == latest - since

    def _times(self, rows: DataFrame) -> Span:
        """Of these rows, and of the later ones whose history they are."""
        bundle = self.model.bundle
        table = read_table(
            rows.sparkSession, self.job.config, origin=rows, schema=bundle.input_schema, joined=()
        )
        counts, look_back = table.count(), bundle.history.lookback_micros if bundle.history else 0
        first, last = counts.first_micros, counts.last_micros
        return first, None if last is None else last + 1 + look_back

"""`score`: write the scores of the selected rows, in place of their earlier ones."""

from datetime import date

from fraud_spark.data.extra_columns import kept_columns
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.reading import store_rejects
from fraud_spark.workflows.stages.scoring import gates
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows
from fraud_spark.workflows.stages.scoring.write import (
    PinnedModel,
    asked_days,
    checked_scores,
    write_scores,
)
from fraud_spark.workflows.stages.selection import Selection


def score(
    job: Job, selection: Selection, model: PinnedModel, allow_empty: bool = False
) -> list[date]:
    """Returns the days that were scored."""
    bundle, selection = model.bundle, selection.resolved(job)
    with job.step("Reading rows to score"):
        # The ids are checked on the scores, which are what gets stored.
        batch = SelectedRows.read(job, selection, bundle, kept_columns(job.config), check_ids=False)
        if not (batch.counts.usable or allow_empty):
            gates.stop_if_short(batch, {})
        rows, store = batch.rows, selection.score_store(job)

    def check_input() -> None:
        gates.stop_if_broken(batch, rows)
        store.load_log(model.table)

    with job.step("Scoring"), checked_scores(batch, batch.counts.usable, check_input) as new:
        if not allow_empty:
            gates.stop_if_short(batch, new.by_day)
        days = asked_days(batch, store, model, new.by_day)
        if not (new.count or days):
            job.note("There are no rows to score, so nothing was written.")
            return []
        if not days:
            gates.stop_if_ids_changed(batch, store.current(model.table, bundle.version), new.by_day)
        store_rejects(job, batch.table, batch.counts, store.source, selection.label)
        write_scores(batch, store, model, new, days)
    days = sorted(new.by_day)
    when = f" ({' to '.join(map(str, dict.fromkeys(days[:1] + days[-1:])))})" if days else ""
    job.terminal.say(
        f"Scored {new.count:,} rows{when} with model {bundle.version} into "
        f"{job.warehouse.table(model.table).path}."
    )
    return days

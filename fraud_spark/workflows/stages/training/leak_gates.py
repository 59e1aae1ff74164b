"""Stops training when one column, or the model as a whole, is too good to be true."""

from collections.abc import Sequence

from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.errors import BadInput, GateFailed, did_you_mean
from fraud_spark.evaluation.leakage.audit import audit
from fraud_spark.evaluation.leakage.duplicates import count_shared_rows
from fraud_spark.evaluation.leakage.findings import LeakAudit, is_leak
from fraud_spark.inference.bundle.input_schema import side_column
from fraud_spark.models.training.importance import permutation_importance
from fraud_spark.models.training.leaderboard import LeaderboardEntry
from fraud_spark.names import PART
from fraud_spark.runtime.threads import run_both
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.training.rows import TrainingRows

TOP_COLUMNS = 8


def audit_columns(job: Job, data: TrainingRows) -> LeakAudit:
    """Built-in history sees only labels that had arrived. Declared history can read anything."""
    schema, size, config = data.features.schema, data.split.train, job.config
    allowed = _allowed(job, data)
    train, test = (data.rows.where(F.col(PART) == part) for part in ("train", "test"))
    declared = data.features.history.declared if data.features.history else []
    numbers, categories = [*schema.numbers, *(f.name for f in declared)], schema.categories
    classes = {"bad": size.bad, "good": size.rows - size.bad}
    history, candidates = data.features.history, data.features.candidates.names
    may_repeat = data.split.test.rows and not (history and history.without(candidates))
    result, repeated = run_both(
        lambda: audit(train, numbers, categories, **classes, seed=config.seed),
        lambda: count_shared_rows(train, test, [*numbers, *categories]) if may_repeat else 0,
    )
    result.stop_on_leak(config.gates.max_column_precision, allowed, schema.original_names)
    job.note(*result.findings(schema.original_names))
    if repeated:
        job.note(
            f"{repeated:,} of the {data.split.test.rows:,} test rows have the same feature values "
            "as a training row. If they are duplicates, the test metrics are too high."
        )
    return result


def stop_if_too_good(
    job: Job, data: TrainingRows, entries: Sequence[LeaderboardEntry], result: LeakAudit
) -> None:
    """Columns that are each innocent can give the label away together."""
    gates = job.config.gates
    strongest = max(entries, key=lambda entry: entry.validation("average_precision"))
    validation = strongest.evaluations["validation"]
    precision = strongest.validation("average_precision")
    classes = {"bad": validation.events, "good": validation.rows - validation.events}
    if not is_leak(precision, **classes, limit=gates.max_model_precision):
        return
    claim = (
        f'Model "{strongest.name}" has an average precision of {precision:.4f} on validation rows'
    )
    best_column = max((column.precision for column in result.columns), default=0)
    if is_leak(best_column, bad=result.bad, good=result.good, limit=gates.max_column_precision):
        job.note(f"{claim}, with a column that columns.allow lets through.")
        return
    train, schema = data.rows.where(F.col(PART) == "train"), data.features.schema
    importance = permutation_importance(strongest.pipeline, train, job.config.seed)
    top = [schema.original_name(name) for name in importance if importance[name]][:TOP_COLUMNS]
    raise GateFailed(
        f"{claim}, which is too good to be true, and was not saved. Its most important columns "
        f"are: {', '.join(top)}. List any that are not known at scoring time under "
        "columns.exclude. If all are, set gates.max_model_precision: 1."
    )


def _allowed(job: Job, data: TrainingRows) -> list[str]:
    events = tuple(side_column(name, "") for name in data.features.event_feeds)
    listed = (given for given in job.config.columns.allow if not given.startswith(events))
    declared = [f.name for f in data.features.history.declared] if data.features.history else []
    names = {
        given: data.features.schema.find(given) or column_names.find(given, declared)
        for given in listed
    }
    for given, name in names.items():
        if name is None:
            hint = did_you_mean(given, data.features.schema.original_names.values())
            raise BadInput(
                f'columns.allow names "{given}", but the table has no such column.{hint}'
            )
    return [name for name in names.values() if name]

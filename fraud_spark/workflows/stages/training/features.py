"""From an input table to a feature table: read, label, add history."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.periods import Span, longest_seconds
from fraud_spark.data.extra_columns import evaluation_columns, evaluation_sql, split_columns
from fraud_spark.data.labels.maturity import label_delay_of, mature_labels, with_label_times
from fraud_spark.data.sources import pruning
from fraud_spark.data.sources.reader import Origin
from fraud_spark.data.table import InputTable, RowCounts, read_table
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.monitoring.broken_input import usually_filled
from fraud_spark.evaluation.monitoring.feeds import count_feeds
from fraud_spark.evaluation.thresholds.policy import check_roles
from fraud_spark.features.automatic.candidates import Candidates, with_candidates
from fraud_spark.features.columns import beside_inputs, model_inputs, numbers_of
from fraud_spark.features.history.declared import declared_features
from fraud_spark.features.history.defaults import plan_history
from fraud_spark.features.history.frame import add_history
from fraud_spark.inference.bundle.feeds import EventFeed, Feeds
from fraud_spark.inference.bundle.history_plan import HistoryPlan
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.inference.bundle.matches import Matches
from fraud_spark.inference.predictors.rules import Condition
from fraud_spark.models.scoring import with_conditions
from fraud_spark.models.training.specs import ModelSpecs
from fraud_spark.names import AMOUNT, GIVEN_TEST, GROUP, ID, INPUT_HASH, LABEL, OUTCOME_TIME, TIME
from fraud_spark.runtime.clock import to_micros
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.threads import run_both
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.events import Events
from fraud_spark.workflows.stages.label_sources import (
    check_matches,
    note_unreported_frauds,
    with_sources,
)
from fraud_spark.workflows.stages.reading import count_rows, stop_if_empty, stop_on_rejects
from fraud_spark.workflows.stages.row_hashes import with_input_hash
from fraud_spark.workflows.stages.side_tables import (
    check_names,
    check_smote_inputs,
    training_matches,
)
from fraud_spark.workflows.stages.training.rules import conditions_of

_NO_LABEL = (
    "columns.label is required, or `labels` for a table of reported frauds. With no labels yet, "
    "list only kinds that need none under `models`, such as isolation_forest."
)


@dataclass(frozen=True)
class FeatureTable:
    """Knows nothing of splits or fits, so that many can share it. History is computed on demand."""

    as_read: DataFrame
    labelled: DataFrame
    """Those rows with their settled labels, which are enough to cut a split."""
    table: InputTable
    counts: RowCounts
    has_labels: bool
    history: HistoryPlan | None
    conditions: dict[str, Condition]
    feeds: Feeds | None
    full_history_from: int | None
    """The first time that has a whole look-back of rows before it."""
    matches: dict[str, Matches]
    event_feeds: dict[str, EventFeed]
    cached: DataFrame | None = None
    candidates: Candidates = field(default_factory=Candidates)
    """Those features of `history` that a race has yet to confirm."""

    @property
    def schema(self) -> InputSchema:
        return self.table.schema

    def select(self, wanted: Column, span: Span) -> DataFrame:
        """The model inputs of the wanted rows, all of which lie within `span`."""
        if self.cached is not None:
            return self.cached.where(wanted)
        rows, schema, numbers = self.labelled, self.schema, self.schema.numbers
        if history := self.history:
            start, until = span
            reach = None if start is None else start - history.lookback_micros, until
            rows = rows.where(pruning.within(F.col(TIME), reach))
            rows = add_history(rows, history.of_input, wanted)
            numbers = numbers + history.features
        else:
            rows = rows.where(wanted)
        for_split = [name for name in (GROUP, GIVEN_TEST) if name in rows.columns]
        kept = [ID, TIME, LABEL, AMOUNT, OUTCOME_TIME, INPUT_HASH, *for_split, *self.conditions]
        beside = [*beside_inputs(kept), *evaluation_sql(rows, schema)]
        rows = with_conditions(with_input_hash(rows, schema), self.conditions)
        return rows.selectExpr(*beside, *model_inputs(numbers, schema.categories))

    def without(self, names: Collection[str], dates: Mapping[str, str]) -> "FeatureTable":
        """Less these features of `history`, and these dates, each with the reason."""
        kept = [name for name in self.schema.dates if name not in dates]
        left_out = {
            n: why for n, why in (self.schema.left_out | {**dates}).items() if n not in kept
        }
        schema = self.schema.model_copy(update={"dates": kept, "left_out": left_out})
        return replace(
            self,
            table=replace(self.table, schema=schema),
            history=self.history and self.history.without(names),
            cached=self.cached and self.cached.drop(*names),
            candidates=Candidates(),
        )

    def cache(self, span: Span = (None, None)) -> "FeatureTable":
        """For fits on several splits within `span`: its features are computed now, once."""
        rows = self.select(pruning.within(F.col(TIME), span), span)
        return replace(self, cached=checkpoint(rows))


def build_features(job: Job, models: ModelSpecs, origin: DataFrame | None = None) -> FeatureTable:
    config = job.config
    if models.needs_labels and not (config.columns.label or config.labels):
        raise BadInput(_NO_LABEL)
    table, counts = read_input(job, origin)
    has_labels = bool(models.needs_labels or config.labels or counts.bad or counts.good)
    _check_classes(config, table, counts, has_labels)
    features = feature_table(job, models, table, counts, has_labels)
    if not config.tries_features:
        return features
    history, candidates = with_candidates(features.history, table.schema, config)
    return replace(features, history=history, candidates=candidates)


def read_input(job: Job, origin: Origin) -> tuple[InputTable, RowCounts]:
    """By a schema inferred now."""
    config = job.config
    extras = [*evaluation_columns(config), *split_columns(config)]
    table = read_table(
        job.spark, config, origin=origin, extras=extras, with_dates=config.tries_features
    )
    _check_roles(config, table.schema)
    counts = count_rows(job, table, "training_" if job.run.job == "run" else "")
    stop_on_rejects(job, table, counts, config.name)
    stop_if_empty(table, counts)
    return table, counts


def feature_table(
    job: Job, models: ModelSpecs, table: InputTable, counts: RowCounts, has_labels: bool
) -> FeatureTable:
    """Whether or not the labels are enough to train on."""
    config, schema = job.config, table.schema
    history = _plan_history(job, table, has_labels)
    if not (schema.numbers or schema.categories or history):
        raise BadInput(
            "The table has no column that could be a feature. List one under columns.features, "
            "or give its kind in columns.types."
        )
    conditions = conditions_of(models.specs, schema, history)
    check_smote_inputs(schema, config)
    check_names(schema, history.features if history else ())
    read = checkpoint(table.rows) if table.costly else table.rows
    events = Events.read(job, schema, history, counts)
    events.stop_if_undated(read)
    read = events.add_to(read)
    schema = schema.model_copy(update={"usually_filled": usually_filled(read, schema.rule_columns)})
    table, matches = replace(table, rows=read, schema=schema), training_matches(job, read, schema)
    events.stop_if_missing(read, events.feeds)
    # History takes each label as it arrived; training takes only those that have settled.
    arrived = with_label_times(read, config, schema.time_unit)
    labelled, feeds = run_both(
        lambda: mature_labels(arrived, config, schema.time_unit),
        lambda: count_feeds(arrived) if history and history.lookback_micros else None,
    )
    job.note(*labelled.notes)
    check_matches(job, labelled)
    note_unreported_frauds(job, labelled)
    feeds = with_sources(feeds, labelled)
    full_from = events.full_from
    if history and feeds:  # A few misdated rows do not make the table older.
        begins = to_micros(feeds.rows.active_days[0], config.timezone)
        full_from.append(max(begins, counts.first_micros or begins) + history.lookback_micros)
    return FeatureTable(
        read,
        labelled.rows,
        table,
        counts,
        has_labels,
        history,
        conditions,
        feeds,
        max(full_from, default=None),
        matches,
        events.feeds,
    )


def _check_roles(config: Config, schema: InputSchema) -> None:
    needs_time = {
        "labels": config.labels,
        "label_horizon": config.label_horizon,
        "label_delay": config.label_delay,
        "columns.entities": schema.entities,
        "history.aggregates": config.history.aggregates,
        "split.cross_validation: rolling": config.split.cross_validation == "rolling",
    }
    for setting, given in needs_time.items():
        if given and not schema.time:
            raise BadInput(f"{setting} needs columns.time, the time of each event.")
    check_roles(config.alerts, has_time=bool(schema.time), has_amount=bool(schema.amount))
    if config.columns.test and schema.time:
        raise BadInput(
            "columns.test cannot be used with columns.time, where test rows must come after "
            "training rows. Give split.test a range."
        )
    if config.labels and not schema.id:
        raise BadInput("labels needs columns.id, the column that labels.key refers to.")


def _check_classes(config: Config, table: InputTable, counts: RowCounts, has_labels: bool) -> None:
    if not has_labels:
        alerts = config.alerts
        if alerts.precision or alerts.false_positive_rate or alerts.lowest_cost:
            raise BadInput("Without labels, the only target under `alerts` can be per_day.")
    elif not config.labels and not (counts.bad and (counts.good or config.label_horizon)):
        name = table.schema.original_names.get(table.schema.label or "", config.columns.label)
        raise BadInput(
            f'The label "{name}" marks {counts.bad:,} rows bad and {counts.good:,} good. '
            "Training needs both classes."
        )


def _plan_history(job: Job, table: InputTable, has_labels: bool) -> HistoryPlan | None:
    if not (schema := table.schema).time:
        return None
    wait = label_delay_of(job.config) if has_labels else None
    if schema.entities and wait is None and has_labels:
        job.note(
            "No feature uses past labels. Set label_delay (7d, say) to gain each entity's known "
            "fraud counts and rates."
        )
    return plan_history(
        job.config.history,
        entities=schema.entities,
        has_amount=schema.amount is not None,
        label_wait_seconds=longest_seconds(wait) if wait else None,
        same_entities=schema.same_entities,
        declared=declared_features(job.config.history, schema, numbers_of(table.rows)),
        no_entity=schema.no_entity,
    )

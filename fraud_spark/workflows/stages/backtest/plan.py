"""Finds each period's training rows, and checks that all have enough before any is fitted."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from itertools import islice, takewhile

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.periods import Period, Span
from fraud_spark.data.labels.maturity import label_delay_of, mature_labels, with_label_times
from fraud_spark.data.sources import pruning
from fraud_spark.data.splitting.split import Split
from fraud_spark.errors import CAUTION, BadInput
from fraud_spark.evaluation.backtest.schedule import BacktestPeriod, Schedule
from fraud_spark.names import ID, LABEL, TIME
from fraud_spark.runtime.clock import shift_time, to_micros, to_span
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.training.features import FeatureTable
from fraud_spark.workflows.stages.training.rows import split_features

_LATER_PERIODS_TRIED = 24


@dataclass(frozen=True)
class PeriodPlan:
    """What `train` would have had when the period began."""

    period: BacktestPeriod
    span: Span
    """Of the period."""
    config: Config
    features: FeatureTable
    split: Split

    def with_features(self, cached: DataFrame) -> FeatureTable:
        """The shared features of the rows before the period, with their labels as of then."""
        labelled = self.features.labelled
        dated = [n for n in cached.columns if n.startswith("_") and n in labelled.columns]
        then = labelled.select(*dated).drop(TIME).hint("shuffle_hash")
        earlier = cached.where(pruning.within(F.col(TIME), (None, self.span[0])))
        rows = earlier.drop(*set(dated) - {ID, TIME}).join(then, ID, "inner")
        return replace(self.features, cached=rows.select(*cached.columns))


def plan_periods(job: Job, features: FeatureTable, schedule: Schedule) -> list[PeriodPlan]:
    """Those that have a labelled row to judge."""
    dated = features.labelled.where(F.year(TIME).between(1, 9998))
    counts = sorted(dated.groupBy(F.to_date(TIME)).agg(F.count("*"), F.count(LABEL)).collect())
    days = [day for day, _, labelled in counts if labelled]
    if not (periods := list(_with_labels(schedule, days))):
        extent = f"Labelled rows run from {days[0]} to {days[-1]}." if days else "None has one yet."
        raise BadInput(f"No row from {schedule.start} until {schedule.until} has a label. {extent}")
    outcomes = [_try_plan(job.config, features, schedule, period) for period in periods]
    plans = [outcome for outcome in outcomes if isinstance(outcome, PeriodPlan)]
    if len(plans) < len(periods):
        raise _too_early(job.config, features, schedule, days, periods, outcomes)
    in_range = [count for count in counts if schedule.start <= count[0] < schedule.until]
    evaluated = sum(labelled for *_, labelled in in_range)
    unknown = sum(rows for _, rows, _ in in_range) - evaluated
    job.run.counts |= {"periods": len(plans), "evaluated": evaluated, "unknown": unknown}
    job.note(
        f"{evaluated:,} labelled rows are judged, in {len(plans)} period{'s' * (len(plans) > 1)} "
        f"from {periods[0].start} until {periods[-1].until}."
        + f" {unknown:,} more have no label yet."
        * bool(unknown)
    )
    if not (label_delay_of(job.config) or features.schema.outcome_time):
        job.note(
            f"{CAUTION}Each label is taken as known at once, which flatters retraining. Set "
            "label_delay to how long one takes."
        )
    return plans


def plan_period(
    config: Config, features: FeatureTable, schedule: Schedule, period: BacktestPeriod
) -> PeriodPlan:
    """No label outside the training window is kept, so that no part of the fit can reach one."""
    zone, unit = config.timezone, features.schema.time_unit
    begins, ends = (to_micros(day, zone) for day in (period.start, period.until))
    until = shift_time(begins, label_delay_of(config) or "0s", zone, -1)
    starts = [to_span(config.split.train or Period(), zone, unit)[0]]
    starts += [shift_time(until, schedule.window, zone, -1)] if schedule.window else []
    window = max((start for start in starts if start is not None), default=None), until
    config = config.model_copy(
        update={
            "labels_as_of": datetime.fromtimestamp(begins // 1_000_000, UTC),
            "split": config.split.model_copy(update={"train": None, "test": 0.0}),
            "output": None,
        }
    )
    earlier = features.as_read.where(pruning.within(F.col(TIME), (None, begins)))
    rows = mature_labels(with_label_times(earlier, config, unit), config, unit).rows
    rows = rows.withColumn(LABEL, F.when(pruning.within(F.col(TIME), window), F.col(LABEL)))
    counts = replace(features.counts, last_micros=begins - 1)
    then = replace(features, labelled=rows, counts=counts, cached=None)
    return PeriodPlan(period, (begins, ends), config, then, split_features(then, config))


def _try_plan(
    config: Config, features: FeatureTable, schedule: Schedule, period: BacktestPeriod
) -> PeriodPlan | BadInput:
    try:
        return plan_period(config, features, schedule, period)
    except BadInput as error:
        return error


def _with_labels(schedule: Schedule, days: Sequence[date]) -> Iterator[BacktestPeriod]:
    begun = takewhile(lambda period: bool(days) and period.start <= days[-1], schedule.periods())
    return (period for period in begun if days[bisect_left(days, period.start)] < period.until)


def _too_early(
    config: Config,
    features: FeatureTable,
    schedule: Schedule,
    days: Sequence[date],
    periods: Sequence[BacktestPeriod],
    outcomes: Sequence[PeriodPlan | BadInput],
) -> BadInput:
    """Names the period after the last that fails, which may lie beyond the schedule."""
    failed = [n for n, outcome in enumerate(outcomes) if isinstance(outcome, BadInput)]
    problem = f"Too little was known before {periods[failed[0]].name}. {outcomes[failed[0]]}"
    longer = " or lengthen --train-window" * bool(schedule.window)
    if rest := periods[failed[-1] + 1 :]:
        return BadInput(
            f"{problem} The first period that would work is {rest[0].name}: pass --from "
            f"{rest[0].start}{longer}."
        )
    extended = replace(schedule, until=date.max)
    later = (p for p in _with_labels(extended, days) if p.number > periods[-1].number)
    period = periods[-1]
    for period in islice(later, _LATER_PERIODS_TRIED):
        if isinstance(_try_plan(config, features, schedule, period), PeriodPlan):
            return BadInput(
                f"{problem} The first period that would work is {period.name}: pass --from "
                f"{period.start} and a later --until{longer}."
            )
    return BadInput(
        f"{problem} No period up to {period.name} would work, and labelled rows end on "
        f"{days[-1]}. Give the table more rows{longer}."
    )

"""Decides which labels may be learned from or judged by, and when each became known."""

from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.labels import LabelsConfig
from fraud_spark.config.periods import TimeUnit, months, seconds
from fraud_spark.data.labels.reports import ReportCounts, Reports, latest_micros
from fraud_spark.data.profiles import get_profile
from fraud_spark.errors import BadInput
from fraud_spark.names import FRAUD_AT, GOOD_AT, ID, LABEL, OUTCOME_TIME, RUNNING, TIME
from fraud_spark.runtime.clock import to_datetime, to_micros
from fraud_spark.runtime.frames import checkpoint

MOSTLY_RUNNING = 0.5
_LISTED = "_listed"


@dataclass(frozen=True)
class Labelled:
    """Rows whose label is null wherever it cannot be trusted yet, and what was done to them."""

    rows: DataFrame
    notes: list[str] = field(default_factory=list)
    reports: dict[str, ReportCounts] = field(default_factory=dict)
    """By source."""
    mature_sources: list[str] = field(default_factory=list)
    """Those that have reported a row that is old enough for a label."""
    verdicts: DataFrame | None = None
    """The analysts' last word on each id that they have reviewed. It sets no label."""


def label_delay_of(config: Config) -> str | None:
    """How long after an event history may take its label as known."""
    if config.labels:
        return config.labels.mature_after
    waits = [wait for wait in (config.label_delay, config.label_horizon) if wait]
    return max(waits, key=seconds, default=None)


def with_label_times(
    rows: DataFrame, config: Config, unit: TimeUnit | None, wait_seconds: int | None = None
) -> DataFrame:
    """Add when each row became known as fraud or as good. No other row has a say in that, so it
    is the same in a backfill as on the day."""
    wait = label_delay_of(config)
    never = F.lit(None).cast("timestamp")
    if wait is None:
        return rows.withColumns({FRAUD_AT: never, GOOD_AT: never})
    due = _after(wait) if wait_seconds is None else _seconds_after(wait_seconds)
    if config.labels:
        return _with_report_times(rows, Reports.read(rows.sparkSession, config, unit), due)
    if config.label_horizon:
        label = _within_horizon(config.label_horizon)
    else:
        label, due = F.col(LABEL), F.greatest(due, OUTCOME_TIME)
    return rows.withColumns({FRAUD_AT: F.when(label == 1, due), GOOD_AT: F.when(label == 0, due)})


def mature_labels(rows: DataFrame, config: Config, unit: TimeUnit | None) -> Labelled:
    if config.labels:
        return _from_reports(rows, config, config.labels, unit)
    if config.label_horizon:
        return _by_horizon(rows, config, config.label_horizon, unit)
    if config.labels_as_of is not None:
        wait = config.label_delay or "0s"
        arrived = F.unix_micros(F.greatest(_after(wait), OUTCOME_TIME))
        as_of = to_micros(config.labels_as_of, config.timezone, unit)
        known = F.coalesce(arrived < as_of, F.lit(True))
        running = F.col(RUNNING) | (~known & F.col(LABEL).isNotNull())
        rows = rows.withColumns({LABEL: F.when(known, F.col(LABEL)), RUNNING: running})
    if _has_vintages(config) and not config.split.keep_immature_vintages:
        return _mature_vintages(rows)
    return Labelled(rows)


def needs_whole_table(config: Config) -> bool:
    """How old a loan is, or how far its vintage has run, shows only among all the loans."""
    return bool(config.label_horizon) or _has_vintages(config)


def _has_vintages(config: Config) -> bool:
    """Only statuses tell which loans are still running."""
    return get_profile(config.input.profile).statuses is not None


def _with_report_times(rows: DataFrame, reports: Reports, due: Column) -> DataFrame:
    """Nothing takes a fraud back, as that would change the history of days already scored."""
    times = reports.times()
    # A report with no time is taken to have come just as the payment matured.
    reported = F.least("_fraud_report", F.when(F.col("_undated_fraud"), due))
    fraud_at = F.when(reported.isNotNull(), F.greatest(reported, TIME))
    cleared = F.greatest(F.least("_good_report", due), TIME)
    good_at = F.when(fraud_at.isNull() | (fraud_at > cleared), cleared)
    timed = rows.join(times, ID, "left").withColumns({FRAUD_AT: fraud_at, GOOD_AT: good_at})
    return timed.drop(*times.columns[1:])


def _from_reports(
    rows: DataFrame, config: Config, labels: LabelsConfig, unit: TimeUnit | None
) -> Labelled:
    """Whether a row was reviewed depends on its score, so verdicts have no say in its label."""
    reports, due = Reports.read(rows.sparkSession, config, unit), _after(labels.mature_after)
    reports = replace(reports, rows=checkpoint(reports.rows))
    counts = reports.count(rows, due)
    as_of, day = _as_of(config, unit, *_slowest(labels, counts))
    listed = reports.frauds().withColumn(_LISTED, F.lit(1))
    label = F.when(F.unix_micros(due) <= as_of, F.coalesce(_LISTED, F.lit(0)))
    notes = [
        *(f"{c.matched:,} {report_noun(labels, name)} match a row." for name, c in counts.items()),
        f"Rows under {labels.mature_after} old on {day} have no label yet, reported or not.",
    ]
    return Labelled(
        rows.join(listed, ID, "left").withColumn(LABEL, label).drop(_LISTED),
        notes,
        counts,
        [name for name, c in counts.items() if c.first_due is not None and c.first_due <= as_of],
        reports.verdicts() if reports.has_reviews else None,
    )


def report_noun(labels: LabelsConfig, name: str) -> str:
    source = labels.sources[name]
    noun = "verdicts" if source.is_reviews else "reports" if source.label else "reported frauds"
    return noun + f" in {name}" * (len(labels.sources) > 1)


def _slowest(labels: LabelsConfig, counts: dict[str, ReportCounts]) -> tuple[int | None, str]:
    """A row is good only once every source that could report it has had the time to."""
    latest = {
        name: counts[name].latest
        for name, source in labels.sources.items()
        if not (source.is_reviews or source.closed)
    }
    name = min(latest, key=lambda name: (latest[name] is not None, latest[name] or 0))
    return latest[name], "the latest report" + f" in {name}" * (len(labels.sources) > 1)


def _by_horizon(rows: DataFrame, config: Config, horizon: str, unit: TimeUnit | None) -> Labelled:
    undated = (F.col(LABEL) == 1) & F.col(OUTCOME_TIME).isNull()
    latest, lacking = rows.agg(
        latest_micros(F.greatest(TIME, OUTCOME_TIME)), F.count_if(undated)
    ).collect()[0]
    if lacking:
        raise BadInput(
            f"label_horizon needs the date of each default, and {lacking:,} bad rows have none. "
            "Name the column that holds it in columns.outcome_time."
        )
    as_of, day = _as_of(config, unit, latest, "the latest date in the table")
    mature = F.unix_micros(_after(horizon)) <= as_of
    note = f"Bad means bad within {horizon}. Loans younger than that on {day} have no label."
    return Labelled(rows.withColumn(LABEL, F.when(mature, _within_horizon(horizon))), [note])


def _within_horizon(horizon: str) -> Column:
    """A loan that stopped paying in time, but is not written off yet, could go either way."""
    early = F.coalesce(F.col(OUTCOME_TIME) <= _after(horizon), F.lit(False))
    return F.when(F.col(LABEL) == 1, early.cast("int")).when(
        (F.col(LABEL) == 0) | (F.col(RUNNING) & ~early), 0
    )


def _mature_vintages(rows: DataFrame) -> Labelled:
    """Loans that end early are mostly defaults and prepayments, so they misstate their vintage."""
    month = F.date_format(TIME, "yyyy-MM")
    vintage = F.concat_ws("/", month, *(["term"] if "term" in rows.columns else []))
    counts = rows.groupBy(vintage.alias("vintage")).agg(
        F.count_if(RUNNING).alias("running"), F.count(LABEL).alias("resolved")
    )
    young = [v for v in counts.collect() if v.running > MOSTLY_RUNNING * (v.running + v.resolved)]
    dropped = sum(v.resolved for v in young)
    if not dropped:
        return Labelled(rows)
    names = sorted(v.vintage for v in young)
    note = (
        f"{dropped:,} resolved loans are left out because their vintage is still mostly running "
        f"({len(names)} vintages, {names[0][:7]} to {names[-1][:7]}). label_horizon would use them."
    )
    return Labelled(rows.withColumn(LABEL, F.when(~vintage.isin(names), F.col(LABEL))), [note])


def _as_of(
    config: Config, unit: TimeUnit | None, latest: int | None, meaning: str
) -> tuple[int, str]:
    """The data says how fresh it is. The clock would call the last rows of an old extract good."""
    if config.labels_as_of is not None:
        latest, meaning = to_micros(config.labels_as_of, config.timezone, unit), "labels_as_of"
    if latest is None:
        raise BadInput(f"Could not tell how old the labels are from {meaning}. Set labels_as_of.")
    day = to_datetime(latest, config.timezone)
    return latest, f"{day:%Y-%m-%d} ({meaning})"


def _after(duration: str) -> Column:
    if count := months(duration):
        return F.col(TIME) + F.make_ym_interval(F.lit(0), F.lit(count))
    return _seconds_after(seconds(duration))


def _seconds_after(length: int) -> Column:
    return F.timestamp_micros(F.unix_micros(TIME) + length * 1_000_000)

"""Holds each source of `labels` to account: in training, and whenever the model scores."""

from collections.abc import Collection
from datetime import date

from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.labels import LabelSources
from fraud_spark.config.periods import seconds
from fraud_spark.data.labels.maturity import Labelled, report_noun
from fraud_spark.data.labels.reports import Reports
from fraud_spark.errors import CAUTION, BadInput, GateFailed
from fraud_spark.evaluation.monitoring.feeds import stale_labels
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.feeds import Feeds
from fraud_spark.names import ID, LABEL, VERDICT
from fraud_spark.workflows.job import Job

_DAY = 86_400
_MANY_UNREPORTED = 0.25


def check_matches(job: Job, labelled: Labelled) -> None:
    """For labels of the whole input. Verdicts may all be on rows that came after it."""
    if not (labels := job.config.labels):
        return
    for name, counts in labelled.reports.items():
        source, unmatched = labels.sources[name], counts.listed - counts.matched
        if unmatched and not counts.matched:
            problem = (
                f"None of the {unmatched:,} values of {labels.setting(name)}.key ({source.key}) "
                "is an id of the input. It must hold the same values as columns.id."
            )
            if not source.is_reviews:
                raise BadInput(problem)
            job.note(f"{CAUTION}{problem}")
        elif unmatched:
            job.note(f"{unmatched:,} {report_noun(labels, name)} match no row.")
        elif not (counts.listed or source.is_reviews):
            raise BadInput(f"{labels.setting(name)}: {source.location} has no reports.")


def note_unreported_frauds(job: Job, labelled: Labelled) -> None:
    """Where a review prevents the chargeback, the model would unlearn the fraud that it catches."""
    if labelled.verdicts is None:
        return
    confirmed = labelled.rows.join(labelled.verdicts.where(F.col(VERDICT) == 1), ID)
    ((mature, good),) = confirmed.agg(F.count(LABEL), F.count_if(F.col(LABEL) == 0)).collect()
    if good:
        job.note(
            f"{CAUTION * (good > _MANY_UNREPORTED * mature)}Of {mature:,} mature rows that "
            f"analysts call fraud, {good:,} are in no other source, and count as good. If a review "
            "takes the place of a chargeback, give its source `alerts_only: false`."
        )


def with_sources(feeds: Feeds | None, labelled: Labelled) -> Feeds | None:
    """Records the sources that the model learns to rely on. A lone one shows in `frauds`."""
    used = {name: labelled.reports[name].by_day for name in labelled.mature_sources}
    return feeds.model_copy(update={"sources": used}) if feeds and len(used) > 1 else feeds


def for_scoring(config: Config, bundle: Bundle) -> Config:
    """Scoring uses every label that has arrived, whatever `labels_as_of` says, but for verdicts
    that the model never saw: they would make frauds known sooner than it expects."""
    labels, trained = config.labels, _trained_sources(bundle)
    if missing := [name for name in trained if not labels or name not in labels.sources]:
        raise BadInput(
            f"Model {bundle.version} was trained with labels.sources.{missing[0]}, which the "
            "config lacks. Put it back, or train again."
        )
    if isinstance(labels, LabelSources):
        used = {n: s for n, s in labels.sources.items() if n in trained or not s.is_reviews}
        labels = labels.model_copy(update={"sources": used})
    return config.model_copy(update={"labels": labels, "labels_as_of": None})


def check_sources(job: Job, bundle: Bundle, days: Collection[date], traffic: float) -> None:
    """Stops on a source that has gone silent, which the others would hide in a count of all."""
    config = for_scoring(job.config, bundle)
    if not (config.labels and bundle.feeds and bundle.history and _trained_sources(bundle)):
        return
    current = Reports.read(job.spark, config, bundle.input_schema.time_unit).by_day()
    limit = config.gates.max_label_staleness
    max_days = None if limit is None else seconds(limit) / _DAY
    visible = bundle.history.lookback_micros // 1_000_000 // _DAY
    for name, training in bundle.feeds.sources.items():
        source = config.labels.sources[name]
        short = stale_labels(training, current[name], days, traffic, visible, max_days)
        if short and not source.closed:
            raise GateFailed(
                f"{config.labels.setting(name)} ({source.location}) has stopped arriving, so the "
                f"scores of {short.day} would miss known fraud: it has {short.actual:,} reports "
                f"from {short.short[0]} to {short.short[-1]}, where about {short.expected:,.0f} "
                "are expected. Mend that feed or, to score without it, give it `closed: true` or "
                "raise gates.max_label_staleness."
            )


def _trained_sources(bundle: Bundle) -> list[str]:
    uses_labels = bundle.history and bundle.history.uses_labels
    return list(bundle.feeds.sources) if bundle.feeds and uses_labels else []

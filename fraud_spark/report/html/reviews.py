"""The tracking report's part on the alerts that analysts have reviewed."""

import re

from fraud_spark.evaluation.monitoring.reviews import REVIEW_METRICS
from fraud_spark.report.html.comparison import MetricsByName, over_time
from fraud_spark.report.html.formatting import as_text, labels, metric_cells, value
from fraud_spark.report.html.page import Block, Rows, Table

_DAYS, _UNFOLDED = 90, 15


def latest_hit_rate(periods: MetricsByName) -> list[Block]:
    reviewed = [day for day, metrics in _days(periods).items() if value(metrics, "reviewed")]
    if not reviewed:
        return []
    metrics = periods[reviewed[-1]]
    return [
        f"Of the {as_text(metrics, 'alerts')} alerts of {reviewed[-1]}, analysts have reviewed "
        f"{as_text(metrics, 'reviewed')}, with a hit rate of {as_text(metrics, 'hit_rate')}."
    ]


def reviewed_alerts(periods: MetricsByName) -> list[Block]:
    if not (days := _days(periods)):
        return []
    rows: Rows = [[day, *metric_cells(days[day], REVIEW_METRICS)] for day in reversed(days)]
    header = ["Day", *labels(REVIEW_METRICS)]
    return [
        "The hit rate is the share of the reviewed alerts that analysts call fraud. It is known "
        "long before the labels, but analysts choose what to review and see no missed fraud, so "
        "their verdicts are in no other figure.",
        *([over_time(days, "hit_rate", None, "")] if len(days) > 1 else []),
        Table("Reviewed alerts by day", header, rows, folded=len(rows) > _UNFOLDED),
    ]


def _days(periods: MetricsByName) -> dict:
    days = sorted(period for period in periods if re.fullmatch(r"\d{4}-\d\d-\d\d", period))
    return {day: periods[day] for day in days[-_DAYS:]}

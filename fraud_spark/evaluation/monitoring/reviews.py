"""The hit rate: the share of fraud among the alerts that analysts have reviewed."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.evaluation.metrics.intervals import wilson
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import DAY, period_of
from fraud_spark.names import SCORE, VERDICT

REVIEWED = "reviewed"
"""The `split` of these metrics. Analysts choose what to review, so it is not `production`."""
REVIEW_METRICS = ("alerts", "reviewed", "hits", "hit_rate")
_Z = 1.959964


def hit_rates(rows: DataFrame, threshold: float, whole: str) -> dict[str, dict[str, Metric]]:
    """For each day in order, then for all of them under the name `whole`."""
    alert = F.col(SCORE) >= threshold
    verdict = F.when(alert, F.col(VERDICT))
    by_day = rows.groupBy(period_of(F.col(DAY), "day")).agg(
        F.count_if(alert), F.count(verdict), F.count_if(verdict == 1)
    )
    counts = {day: its_counts for day, *its_counts in sorted(by_day.collect())}
    if counts:
        counts[whole] = [*map(sum, zip(*counts.values(), strict=True))]
    return {period: _metrics(*its_counts) for period, its_counts in counts.items()}


def _metrics(alerts: int, reviewed: int, hits: int) -> dict[str, Metric]:
    rate = Metric(None, note="no alert has been reviewed")
    if reviewed:
        low, high = wilson(hits / reviewed, reviewed, _Z)
        rate = Metric(hits / reviewed, low, min(high, 1))
    values = [*(Metric(count) for count in (alerts, reviewed, hits)), rate]
    return dict(zip(REVIEW_METRICS, values, strict=True))

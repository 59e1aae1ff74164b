"""Chooses the score at or above which a row is an alert."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.alerts import AlertsConfig
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.metrics.counts import (
    BAD,
    BAD_AMOUNT,
    BAD_SQUARES,
    GOOD,
    Floats,
    ScoreCounts,
)
from fraud_spark.names import PART, TIME, WEIGHT

FEW_CAUGHT = 10
BUDGET_SLACK = 0.2
"""Where ties leave more than this share of a daily budget unspent, it may be overspent as much."""
VOLUME_DAYS = 28
_ROUNDING = 1 + 1e-12


@dataclass(frozen=True)
class ThresholdPolicy:
    """`daily_rows` is the mean volume of a day, which only a daily budget needs."""

    alerts: AlertsConfig
    daily_rows: float = 1

    def merit(self, running: Floats, total: Floats) -> Floats:
        """How good each threshold is, given the sums at or above it. Below 0 misses the target."""
        alerts, good, bad = self.alerts, running[GOOD], running[BAD]
        rows = good + bad
        if alerts.per_day:
            budget = alerts.per_day / self.daily_rows * (total[GOOD] + total[BAD])
            over = np.where(rows <= (1 + BUDGET_SLACK) * budget, (1 - BUDGET_SLACK) * budget, -rows)
            return np.where(rows <= budget * _ROUNDING, rows, over)
        if alerts.precision:
            return np.where(bad * _ROUNDING >= alerts.precision * rows, bad, bad / rows - 1)
        if alerts.false_positive_rate:
            allowed = alerts.false_positive_rate * total[GOOD]
            return np.where(good <= allowed * _ROUNDING, bad, -good)
        if alerts.lowest_cost:
            return alerts.loss_share * running[BAD_AMOUNT] - (alerts.review_cost or 0) * rows
        return bad / (rows + total[BAD])

    def fit(self, points: ScoreCounts) -> tuple[float, list[str]]:
        """The threshold, the highest of equally good ones, and what the user should know of it."""
        total = points.sums[:, -1]
        if self.alerts.lowest_cost and not total[BAD_AMOUNT]:
            raise BadInput(
                "alerts.lowest_cost needs money at stake, and no bad validation row has a "
                "positive amount. Set columns.amount, or choose another target."
            )
        merit = self.merit(points.sums, total)
        best = int(np.argmax(merit))
        threshold, sums = float(points.score[best]), points.sums[:, best]
        if merit[best] >= 0:
            return threshold, self._unspent(sums, total) + _few_caught_note(sums)
        if self.alerts.lowest_cost:
            return float(np.nextafter(threshold, np.inf)), [
                "At every threshold the reviews cost more than they save on validation rows, so "
                "the threshold is above every validation score. Expect no alerts."
            ]
        return threshold, [self._missed(sums, total)]

    def _daily(self, sums: Floats, total: Floats) -> float:
        return float((sums[GOOD] + sums[BAD]) / (total[GOOD] + total[BAD]) * self.daily_rows)

    def _unspent(self, sums: Floats, total: Floats) -> list[str]:
        budget = min(self.alerts.per_day or 0, self.daily_rows)
        short = self._daily(sums, total) < (1 - BUDGET_SLACK) * budget
        return [self._missed(sums, total)] if short else []

    def _missed(self, sums: Floats, total: Floats) -> str:
        alerts, rows = self.alerts, sums[GOOD] + sums[BAD]
        if alerts.per_day:
            daily = self._daily(sums, total)
            target, reached = f"per_day: {alerts.per_day:g}", f"{daily:,.1f} alerts a day"
        elif alerts.precision:
            target = f"precision: {alerts.precision:g}"
            reached = f"a precision of {sums[BAD] / rows:.3f} on {rows:,.0f} alerts"
        else:
            target = f"false_positive_rate: {alerts.false_positive_rate:g}"
            reached = f"a rate of {sums[GOOD] / total[GOOD]:.3g}"
        return (
            f"No threshold meets alerts.{target} on validation rows. "
            f"The nearest is used, which gives {reached}."
        )


def daily_rows(rows: DataFrame, traffic: DataFrame | None = None) -> float:
    """The mean volume of the last four weeks of the training part of `rows`, counted in `traffic`.

    Its first and last days may be cut short, so they count only where there are no others.
    """
    day, trained = F.to_date(TIME).alias("day"), rows.where(F.col(PART) == "train")
    counted = trained if traffic is None else traffic
    weight = F.coalesce(WEIGHT, F.lit(1.0)) if WEIGHT in counted.columns else F.lit(1)
    volumes = counted.groupBy(day).agg(F.sum(weight).alias("rows")).where(F.col("rows") > 0)
    if traffic is not None:
        first, last = trained.agg(F.min(F.to_date(TIME)), F.max(F.to_date(TIME))).collect()[0]
        volumes = volumes.where(F.col("day").between(first, last))
    latest = volumes.orderBy(F.desc("day")).take(VOLUME_DAYS + 2)
    return fmean(row["rows"] for row in latest[1:-1] or latest)


def describe_target(alerts: AlertsConfig) -> str:
    """What the threshold is chosen for, as a noun phrase."""
    if alerts.per_day:
        return f"a budget of {alerts.per_day:,g} alerts a day"
    if alerts.precision:
        return f"a precision of at least {alerts.precision * 100:g}%"
    if alerts.false_positive_rate:
        return f"a false positive rate of at most {alerts.false_positive_rate * 100:g}%"
    if alerts.lowest_cost:
        return f"the lowest cost, at {alerts.review_cost:,g} a review"
    return "the best F1"


def check_roles(alerts: AlertsConfig, *, has_time: bool, has_amount: bool) -> None:
    if alerts.per_day and not has_time:
        raise BadInput("alerts.per_day needs columns.time, to tell how many rows a day has.")
    if alerts.lowest_cost and not has_amount:
        raise BadInput("alerts.lowest_cost needs columns.amount, the money at stake in each row.")


def _few_caught_note(sums: Floats) -> list[str]:
    caught = round(sums[BAD] ** 2 / sums[BAD_SQUARES]) if sums[BAD] else 0
    if caught >= FEW_CAUGHT:
        return []
    return [
        f"The alert threshold catches only {caught} of the bad validation rows, so it may behave "
        "quite differently on new rows."
    ]

"""The lift table, by count and by amount."""

from dataclasses import dataclass

import numpy as np

from fraud_spark.evaluation.metrics.counts import BAD, BAD_AMOUNT, GOOD, GOOD_AMOUNT, Floats
from fraud_spark.evaluation.metrics.intervals import Bootstrap
from fraud_spark.evaluation.metrics.summary import QuantileSums


@dataclass(frozen=True)
class LiftRow:
    """One quantile; 1 is the riskiest. A ratio with nothing to divide by is None."""

    quantile: int
    depth: float
    rows: float
    events: float
    min_score: float
    max_score: float
    mean_score: float
    response_rate: float
    lift: float | None
    cumulative_lift: float | None
    capture_rate: float | None
    cumulative_capture: float | None
    ks: float | None
    amount: float | None
    event_amount: float | None
    amount_response_rate: float | None
    amount_lift: float | None
    amount_cumulative_lift: float | None
    amount_capture_rate: float | None
    amount_cumulative_capture: float | None
    amount_ks: float | None
    cumulative_lift_low: float | None
    cumulative_lift_high: float | None


def lift_table(quantiles: QuantileSums, bootstrap: Bootstrap | None) -> list[LiftRow]:
    sums, count = quantiles.sums, len(quantiles.mean_score)
    by_amount = _gains(sums[GOOD_AMOUNT], sums[BAD_AMOUNT])
    if not by_amount[0].any():
        by_amount = [np.full(count, np.nan) for _ in by_amount]
    rows, events, *rates = _gains(sums[GOOD], sums[BAD])
    lowest, highest = quantiles.min_score, quantiles.max_score
    scores = [lowest, highest, quantiles.mean_score.clip(lowest, highest)]
    depth = np.arange(1, count + 1) / count
    interval = np.full((2, count), np.nan)
    if bootstrap:
        interval = bootstrap.capture_intervals(depth, events.cumsum() / events.sum()) / depth
    table = np.column_stack([depth, rows, events, *scores, *rates, *by_amount, *interval])
    cells = np.where(np.isnan(table), np.array(None), table).tolist()
    return [LiftRow(quantile, *row) for quantile, row in enumerate(cells, start=1)]


def _gains(good: Floats, bad: Floats) -> list[Floats]:
    """Size, events, response rate, lift, cumulative lift, capture, cumulative capture and KS."""
    size, good_so_far, bad_so_far = good + bad, good.cumsum(), bad.cumsum()
    with np.errstate(invalid="ignore"):
        response = bad / size
        response_so_far = bad_so_far / (good_so_far + bad_so_far)
        captured = bad_so_far / bad_so_far[-1]
        return [
            size,
            bad,
            response,
            response / response_so_far[-1],
            response_so_far / response_so_far[-1],
            bad / bad_so_far[-1],
            captured,
            captured - good_so_far / good_so_far[-1],
        ]

from datetime import date, timedelta

import numpy as np
import pytest

from fraud_spark.evaluation.monitoring.feeds import missing_rows, stale_labels
from fraud_spark.inference.bundle.feeds import DailyCounts

MONDAY = date(2024, 1, 1)


def day(number):
    return MONDAY + timedelta(number)


def feed(numbers, rate=200, seed=0):
    random = np.random.default_rng(seed)
    counts = {day(n): int(random.poisson(rate(n) if callable(rate) else rate)) for n in numbers}
    return DailyCounts(counts={when: count for when, count in counts.items() if count})


def missing(then, now, *scored):
    return missing_rows(then, now, [*map(day, scored)], [1, 7, 30], 0.2)


@pytest.mark.parametrize(
    "rate",
    [200, 3, lambda n: 200 * (n % 7 < 5), lambda n: 200 * (day(n).day == 1), lambda n: 999 - 5 * n],
    ids=["steady", "sparse", "weekdays", "monthly", "shrinking"],
)
def test_ordinary_nights_and_a_backfill_pass(rate):
    then, now = feed(range(90), rate), feed(range(190), rate, seed=1)
    nights = [number for number in range(190) if now.on(day(number))]
    assert [number for number in nights if missing(then, now, number)] == []
    assert missing(then, now, *nights) is None


@pytest.mark.parametrize(
    ("absent", "short"),
    [(range(100), range(70, 100)), (range(70, 80), range(70, 80)), ([99], [99])],
    ids=["all", "oldest third", "yesterday"],
)
def test_absent_days_are_named(absent, short):
    found = missing(feed(range(90)), feed(set(range(101)) - set(absent)), 100)
    assert (found.short, found.actual) == ([*map(day, short)], 0)


def test_one_quiet_day_last_month_is_no_broken_feed():
    assert missing(feed(range(90)), feed(set(range(101)) - {85}), 100) is None


def test_a_quiet_holiday_yesterday_is_no_broken_feed():
    assert missing(feed(range(90)), feed(range(101), lambda n: 20 if n == 99 else 200), 100) is None


def test_days_with_a_tenth_of_their_rows_count_as_absent():
    assert missing(feed(range(90)), feed(range(101), lambda n: 200 if n == 100 else 20), 100)


def stale(then, now, scored, max_days=None):
    return stale_labels(then, now, [day(scored)], 1, 30, max_days)


@pytest.mark.parametrize(
    "rate", [20, 0.2, lambda n: 140 * (n % 7 == 0)], ids=["daily", "rare", "weekly file"]
)
def test_labels_that_arrive_as_in_training_pass(rate):
    then, now = feed(range(90), rate), feed(range(300), rate, seed=1)
    assert [number for number in range(300) if stale(then, now, number)] == []


@pytest.mark.parametrize(("last", "limit", "stops"), [(97, None, 0), (79, None, 1), (79, 25, 0)])
def test_labels_are_stale_after_some_days_of_silence(last, limit, stops):
    found = stale(feed(range(70), 20), feed(range(last + 1), 20), 100, limit)
    assert (found and found.short) == ([*map(day, range(last + 1, 100))] if stops else None)

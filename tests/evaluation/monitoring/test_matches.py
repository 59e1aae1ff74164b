from datetime import date, timedelta

import pytest

from fraud_spark.evaluation.monitoring.matches import first_empty_day, first_short_day
from fraud_spark.inference.bundle.matches import Matches

FIRST, LATER = date(2024, 1, 1), date(2024, 6, 1)


def daily(*matched, start=FIRST, rows=1000):
    return Matches(days={start + timedelta(n): (rows, count) for n, count in enumerate(matched)})


@pytest.mark.parametrize(
    ("usual", "rows", "matched", "stops"),
    [
        (950, 1000, 860, False),
        (950, 1000, 840, True),
        (1000, 9, 0, False),  # Too few rows to tell.
        (500, 50, 14, False),  # Within chance.
        (20, 10_000, 120, False),  # A watch list.
    ],
)
def test_a_day_stops_when_its_match_rate_has_fallen(usual, rows, matched, stops):
    current = daily(matched, start=LATER, rows=rows)
    assert first_short_day(daily(usual), current, 0.1) == (LATER if stops else None)


def test_one_bad_day_is_not_hidden_by_the_others():
    current = daily(*[1000] * 30, 500, start=LATER)
    assert first_short_day(daily(1000), current, 0.1) == LATER + timedelta(30)


def test_early_days_are_held_to_their_own_rate_and_later_ones_to_the_recent():
    training = daily(*[100] * 100, *[900] * 28)
    assert first_short_day(training, training, 0.1) is None
    assert first_short_day(training, daily(500, start=LATER), 0.1) == LATER


@pytest.mark.parametrize(("rows", "stops"), [(1000, False), (10_000, True)])
def test_a_sparse_table_stops_a_day_that_should_surely_have_had_a_match(rows, stops):
    current = daily(0, start=LATER, rows=rows)
    assert first_empty_day(daily(20), current, [LATER]) == (LATER if stops else None)

from datetime import date, timedelta

import pytest

from fraud_spark.evaluation.monitoring.event_feeds import DAY, HOUR, Arrivals, EventHour

EPOCH = date(1970, 1, 1)


def arrivals(hours, events=100, start=0):
    counted = [
        EventHour(n * HOUR, (n + 1) * HOUR - 1, EPOCH + timedelta(n // 24), events) for n in hours
    ]
    return Arrivals(start * DAY, EPOCH + timedelta(start), counted)


ALWAYS = arrivals(range(10 * 24)).feed
BY_DAY = arrivals([n for n in range(10 * 24) if 8 <= n % 24 < 20]).feed
RARELY = arrivals(range(10 * 24), events=1).feed


@pytest.mark.parametrize(
    ("training", "pause", "limit", "is_stale"),
    [
        (ALWAYS, 2, None, False),
        (ALWAYS, 4, None, True),
        (ALWAYS, 4, 5 * HOUR, False),
        (BY_DAY, 20, None, False),
        (BY_DAY, 25, None, True),
        (RARELY, 10, None, False),
    ],
)
def test_a_pause_is_held_to_those_of_training(training, pause, limit, is_stale):
    current = arrivals(range(20 * 24, 21 * 24), start=20)
    until = 21 * DAY + pause * HOUR
    assert current.is_stale(training, until, EPOCH + timedelta(until // DAY), limit) is is_stale


def test_later_events_do_not_hide_a_pause():
    current = arrivals([*range(20 * 24, 21 * 24), 23 * 24], start=20)
    assert current.is_stale(ALWAYS, 22 * DAY, EPOCH + timedelta(22), None)


@pytest.mark.parametrize(("start", "first", "has_lost"), [(-5, 0, False), (0, 3, True)])
def test_a_table_has_lost_its_start_only_where_training_had_events(start, first, has_lost):
    current = arrivals(range(first * 24, 10 * 24), start=start)
    assert current.has_lost_its_start(ALWAYS) is has_lost

from datetime import date

import pytest

from fraud_spark.errors import BadInput
from fraud_spark.evaluation.backtest.schedule import Schedule


def schedule(start, until, every, window=None):
    return Schedule(date.fromisoformat(start), date.fromisoformat(until), every, window)


@pytest.mark.parametrize(
    ("start", "until", "every", "names"),
    [
        ("2024-04-01", "2024-06-15", "1m", ["2024-04", "2024-05", "2024-06-01/2024-06-15"]),
        ("2024-10-01", "2025-04-01", "3m", ["2024-Q4", "2025-Q1"]),
        ("2024-02-01", "2024-05-01", "3m", ["2024-02-01/2024-05-01"]),
        ("2024-02-28", "2024-03-01", "1d", ["2024-02-28", "2024-02-29"]),
        ("2024-01-31", "2024-03-31", "1m", ["2024-01-31/2024-02-29", "2024-02-29/2024-03-31"]),
        ("2024-01-01", "2024-01-10", "99999y", ["2024-01-01/2024-01-10"]),
    ],
)
def test_periods_follow_the_calendar_and_are_named_for_their_days(start, until, every, names):
    assert [period.name for period in schedule(start, until, every).periods()] == names


@pytest.mark.parametrize(
    ("until", "every", "window", "message"),
    [
        ("2024-01-01", "1m", None, "must come after --from"),
        ("2024-06-01", "monthly", None, '--every: "monthly" is not a duration'),
        ("2024-06-01", "36h", None, "whole days"),
        ("2024-06-01", "1m", "0d", "--train-window is 0d"),
    ],
)
def test_a_schedule_that_makes_no_sense_is_refused(until, every, window, message):
    with pytest.raises(BadInput, match=message):
        schedule("2024-01-01", until, every, window)

from collections import Counter
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraud_spark.data.parsing.dates import date_formats, time_sql
from fraud_spark.errors import BadInput

PATTERNS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y/%m/%d %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%m-%d-%y %H:%M:%S",
    "%d %b %Y %H:%M:%S",
    "%d%b%Y:%H:%M:%S",
    "%B %d, %Y at %I:%M:%S%p",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%Y%m%d%H%M%S",
]


def parsed(spark, texts, order="month_first"):
    sql = time_sql("v", date_formats(Counter(texts)).shapes, order)
    frame = spark.createDataFrame([(text,) for text in texts], "v string")
    return [row[0] for row in frame.selectExpr(f"string({sql})").collect()]


@settings(max_examples=3)
@given(st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2039, 1, 1)), min_size=20, max_size=20))
def test_times_come_back_as_they_were_written(spark, moments):
    texts = [moment.strftime(pattern) for moment in moments for pattern in PATTERNS]
    assert parsed(spark, texts) == [f"{m:%Y-%m-%d %H:%M:%S}" for m in moments for _ in PATTERNS]


def test_months_offsets_and_impossible_dates(spark):
    expected = {
        "Mar-19": "2019-03-01 00:00:00",
        "19-Mar": "2019-03-01 00:00:00",
        "1-Mar": "2001-03-01 00:00:00",
        "Jan-85": "1985-01-01 00:00:00",
        "Oct-2016": "2016-10-01 00:00:00",
        "2016-10": "2016-10-01 00:00:00",
        "2020-01-01T10:00:00.25+05:30": "2020-01-01 04:30:00.25",
        "2020-01-01 10:00 -0100": "2020-01-01 11:00:00",
        "1/2/2020 12:05 AM": "2020-01-02 00:05:00",
        "2021-02-29": None,
        "13/13/2020": None,
        "2020": None,
        "soon": None,
    }
    assert dict(zip(expected, parsed(spark, list(expected)), strict=True)) == expected


AMBIGUOUS = "id,Booked\na,03/04/2020\nb,05/04/2020\n"
UNUSUAL = "id,at\na,31.01.2020 09h30\n"


def test_an_ambiguous_date_names_its_column_and_the_setting(read):
    with pytest.raises(BadInput, match=r'"Booked".*input\.date_order'):
        read(AMBIGUOUS, id="id", time="booked")


def test_date_order_settles_an_ambiguous_date(read, values):
    table = read(AMBIGUOUS, id="id", time="booked", input={"date_order": "day_first"})
    assert values(table, "_time") == ["2020-04-03 00:00:00", "2020-04-05 00:00:00"]


def test_a_single_day_is_scored_in_the_order_that_training_saw(read, values):
    schema = read("id,at\na,03/04/2020\nb,25/04/2020\n", id="id", time="at").schema
    table = read("id,at\nc,01/05/2020\n", schema=schema)
    assert values(table, "_time") == ["2020-05-01 00:00:00"]


@pytest.mark.parametrize("source", [{}, {"date_format": "jj"}])
def test_an_unusual_format_asks_for_a_valid_pattern(read, source):
    with pytest.raises(BadInput, match="date_format"):
        read(UNUSUAL, id="id", time="at", input=source).count()


def test_a_pattern_reads_any_other_format(read, values):
    table = read(UNUSUAL, id="id", time="at", input={"date_format": "dd.MM.yyyy HH'h'mm"})
    assert values(table, "_time") == ["2020-01-31 09:30:00"]

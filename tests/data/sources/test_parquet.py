from datetime import date, datetime, time
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fraud_spark.config.input import SourceConfig
from fraud_spark.data.sources import arrow
from fraud_spark.data.sources.reader import open_source
from fraud_spark.errors import BadInput
from fraud_spark.runtime.session import job_settings

NOON = pd.Timestamp("2024-01-02 12:00", tz="UTC")


@pytest.fixture
def folder(tmp_path):
    """Each dict of columns becomes a file of one row, with its place as its id."""

    def folder(*files, inside="50% + more"):
        (tmp_path / inside).mkdir()
        for number, columns in enumerate(files):
            row = pd.DataFrame([{"id": number} | columns])
            row.to_parquet(tmp_path / inside / f"{number}.parquet")
        return tmp_path

    return folder


def test_files_may_spell_a_column_in_their_own_ways(read, values, folder):
    path = folder(
        {"device_risk": 0.5, "paid_at": NOON},
        {"deviceRisk": 2, "paidAt": NOON},
        {"Device.`Risk`": 3.5, "paid_at": NOON},
    )
    schema = read(path / "*" / "1.parquet", id="id", time="paid_at").schema
    table = read(path, schema=schema, id="id", time="paid_at")
    assert values(table, "devicerisk", "_time") == [
        (risk, "2024-01-02 12:00:00") for risk in (0.5, 2, 3.5)
    ]
    assert read(path, id="id", time="paid_at").schema.numbers == ["device_risk"]


def test_names_that_one_file_has_both_of_stay_two_columns(read, values, folder):
    table = read(folder({"v10": 1.0}, {"v1_0": 2.0, "v10": 3.0}), id="id")
    assert values(table, "v10", "v1_0") == [(1, None), (3, 2)]


def test_a_folders_column_stays_beside_a_stored_one_that_is_spelt_alike(read, values, folder):
    table = read(folder({"v10": 1.0}, inside="v1_0=7"), id="id")
    assert values(table, "v10", "v1_0") == [(1, 7)]


def test_a_column_of_numbers_and_text_is_named_with_its_files(read, folder):
    with pytest.raises(BadInput, match=r'"Old Balance" is bigint in .*0.parquet, and string in'):
        read(folder({"Old Balance": 1}, {"old_balance": "none"}), id="id")


def test_files_may_disagree_on_integer_and_double(read, values, folder):
    assert values(read(folder({"x": 1}, {"x": 2.5}), id="id"), "x") == [1, 2.5]


def test_a_long_integer_is_never_rounded_to_suit_another_file(read, folder):
    path = folder({"card": 4532015112830366123}, {"card": 7.0})
    with pytest.raises(BadInput, match=r'"card" holds floats in some files'):
        read(path, id="id", entities=["card"]).rows.collect()


def test_a_column_with_no_values_takes_the_type_of_the_other_files(spark, folder):
    path = folder({"shop": None}, {"shop": "cafe"}, {"shop": float("nan")})
    rows = open_source(spark, SourceConfig(), str(path)).frame.orderBy("id").collect()
    assert [row.shop for row in rows] == [None, "cafe", None]


def test_a_struct_may_gain_a_field(spark, folder):
    path = folder({"device": {"os": "a"}}, {"device": {"age": 2, "os": "b"}})
    rows = open_source(spark, SourceConfig(), str(path)).frame.orderBy("id")
    assert [*map(tuple, rows.select("device.os", "device.age").collect())] == [
        ("a", None),
        ("b", 2),
    ]


def test_each_files_times_are_read_as_they_are_alone(spark, folder):
    path = folder(inside="day")
    clock = NOON.tz_convert("America/New_York").tz_localize(None)
    for number, (moment, unit) in enumerate(product([NOON, clock], ["ns", "us"])):
        row = pd.DataFrame({"at": pd.Series([moment]).dt.as_unit(unit)})
        row.to_parquet(path / "day" / f"{number}.parquet")
    with job_settings(spark, "America/New_York"):
        rows = open_source(spark, SourceConfig(), str(path)).frame.selectExpr("unix_seconds(at)")
        assert [row[0] for row in rows.collect()] == [NOON.timestamp()] * 4


def test_an_empty_file_is_not_passed_over(read, folder):
    path = folder({"x": 1}, inside="day")
    (path / "day" / "1.parquet").touch()
    with pytest.raises(BadInput, match=r"day/1\.parquet is not Parquet, or is cut short"):
        read(path, id="id")


def test_a_file_that_is_cut_short_is_named(read, folder):
    path = folder({"x": 1}, {"x": 2}, inside="day")
    cut = path / "day" / "1.parquet"
    cut.write_bytes(cut.read_bytes()[:-20])
    with pytest.raises(BadInput, match=r"day/1\.parquet is not Parquet, or is cut short"):
        read(path, id="id")


def test_files_may_disagree_inside_a_struct_or_a_list(read, values, folder):
    path = folder({"device": {"os": None}, "tags": []}, {"device": {"os": "b"}, "tags": ["x"]})
    table = read(path, id="id", derived={"n": "size(tags)"})
    assert values(table, "device_os", "n") == [(None, 0), ("b", 1)]


def test_nanoseconds_in_a_struct_are_a_time(read, values, tmp_path):
    event = pa.array([{"at": NOON}], pa.struct([("at", pa.timestamp("ns", "UTC"))]))
    pq.write_table(pa.table({"id": [1], "event": event}), tmp_path / "rows.parquet")
    assert values(read(tmp_path, id="id", time="event.at"), "_time") == ["2024-01-02 12:00:00"]


@pytest.mark.parametrize(
    ("column", "expected"),
    [(pa.array([time(10, 30)]), "10:30:00"), (pa.array(np.array([1.5], "float16")), 1.5)],
    ids=["time of day", "float16"],
)
def test_a_type_that_spark_lacks_is_read(read, values, tmp_path, column, expected):
    (tmp_path / "day=7").mkdir()
    rows = pa.table({"id": [1], "x": column, "at": pa.array([NOON], pa.timestamp("ns", "UTC"))})
    pq.write_table(rows, tmp_path / "day=7" / "a b.parquet")
    table = read(tmp_path, id="id", time="at")
    assert values(table, "x", "day", "_time") == [(expected, 7, "2024-01-02 12:00:00")]


def test_such_a_column_is_named_where_its_file_is_too_large(read, folder, monkeypatch):
    monkeypatch.setattr(arrow, "MAX_FILE_BYTES", 10)
    with pytest.raises(BadInput, match=r'"clock" is time64.*0\.parquet is larger'):
        read(folder({"clock": time(10, 30)}))


def test_an_early_date_is_read_and_written_but_is_no_time_of_an_event(spark, read, tmp_path):
    times = [datetime(2024, 1, 2), datetime(1899, 12, 30)]
    rows = pa.table({"id": [1, 2], "at": times, "born": [date(1, 1, 1)] * 2})
    pq.write_table(rows, tmp_path / "rows.parquet")
    table = read(tmp_path / "rows.parquet", id="id", time="at", every=True)
    assert table.count().reasons == {"at is before 1900": 1}
    table.rows.write.parquet(str(tmp_path / "copy"))
    assert spark.read.parquet(str(tmp_path / "copy")).selectExpr("year(born)").first()[0] == 1

import pandas as pd
import pytest

from fraud_spark.errors import BadInput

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
    layout = read(path / "*" / "1.parquet", id="id", time="paid_at").layout
    table = read(path, layout=layout, id="id", time="paid_at")
    assert values(table, "devicerisk", "_time") == [
        (risk, "2024-01-02 12:00:00") for risk in (0.5, 2, 3.5)
    ]
    assert read(path, id="id", time="paid_at").layout.numbers == ["device_risk"]


def test_names_that_one_file_has_both_of_stay_two_columns(read, values, folder):
    table = read(folder({"v10": 1.0}, {"v1_0": 2.0, "v10": 3.0}), id="id")
    assert values(table, "v10", "v1_0") == [(1, None), (3, 2)]


def test_a_folders_column_stays_beside_a_stored_one_that_is_spelt_alike(read, values, folder):
    table = read(folder({"v10": 1.0}, inside="v1_0=7"), id="id")
    assert values(table, "v10", "v1_0") == [(1, 7)]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"a": 1.5, "Old Balance": 1.5}, 'give "Old Balance" the types BIGINT and DOUBLE'),
        ({"old_balance": "none"}, 'spell one column "Old Balance" and "old_balance"'),
    ],
)
def test_a_column_of_two_types_is_named(read, folder, second, message):
    with pytest.raises(BadInput, match=message):
        read(folder({"a": 1.5, "Old Balance": 1}, second), id="id")


def test_a_file_that_is_cut_short_is_named(read, folder):
    path = folder({"x": 1}, {"x": 2}, inside="day")
    cut = path / "day" / "1.parquet"
    cut.write_bytes(cut.read_bytes()[:-20])
    with pytest.raises(BadInput, match=r"day/1\.parquet is not Parquet, or is cut short"):
        read(path, id="id")

from datetime import date

import pytest

from fraud_spark.errors import BadInput
from fraud_spark.runtime.frames import local_frame
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.features import replace_days
from fraud_spark.store.warehouse import Warehouse


@pytest.fixture
def table(spark, tmp_path):
    return Warehouse(StoragePath(spark, str(tmp_path))).table("features")


def write(table, days, source="cards", **features):
    types = dict.fromkeys(["id", "_source", *features], "string")
    types |= {"_time": "timestamp", "_date": "date"}
    rows = [(f"{source}{d}", source, *features.values(), None, f"2024-01-0{d}") for d in days]
    frame = local_frame(table.path.spark, rows, types)
    replace_days(table, frame, source, [date(2024, 1, day) for day in days])


def test_a_rerun_replaces_only_its_own_days_of_its_own_source(table):
    write(table, [1, 2], shop="old")
    write(table, [2], "other", shop="old")
    write(table, [2], shop="new")
    assert dict(table.read().select("id", "shop").collect()) == {
        "cards1": "old",
        "cards2": "new",
        "other2": "old",
    }


def test_other_columns_must_replace_every_stored_day(table):
    write(table, [1, 2], shop="a")
    with pytest.raises(BadInput, match=r"\(new: town; gone: shop\).* holds 1 rows of other days"):
        write(table, [2], town="b")
    write(table, [1, 2], town="b")
    assert table.read().columns == ["id", "_source", "town", "_time", "_date"]

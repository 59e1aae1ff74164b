from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.table import read_table
from fraud_spark.errors import BadInput
from fraud_spark.features.columns import numbers_of
from fraud_spark.features.history.declared import declared_features
from fraud_spark.features.history.defaults import plan_history
from fraud_spark.features.history.frame import add_history
from fraud_spark.names import ID

COLUMNS = {"id": "id", "time": "at", "label": "fraud", "amount": "Amount", "exclude": ["fee"]}


@pytest.fixture(scope="module")
def transfers(spark):
    rows = [
        (1, 1, "a", "b", "d1", 10.0, 1.0, True, "m", 0),
        (2, 2, "b", "c", "d1", 20.0, None, False, "f", 0),
        (3, 3, "a", "c", "UNKNOWN", 40.0, 2.0, False, "m", 1),
        (4, 4, "c", "a", "d1", 80.0, 4.0, True, "f", 0),
        (5, 9, "a", "b", "UNKNOWN", 5.0, 8.0, False, "m", 0),
    ]
    table = pd.DataFrame(
        rows,
        columns="id at sender receiver DeviceId Amount fee ok sex fraud".split(),  # noqa: SIM905
    )
    return spark.createDataFrame(table.assign(at=[datetime(2024, 1, day) for day in table["at"]]))


def planned(transfers, aggregates, **roles):
    config = Config.checked({"columns": COLUMNS, "history": {"aggregates": aggregates}})
    table = read_table(transfers.sparkSession, config, origin=transfers)
    plan = plan_history(
        config.history,
        entities=[],
        has_amount=True,
        label_wait_seconds=None,
        declared=declared_features(config.history, table.schema, numbers_of(table.rows)),
        no_entity=table.schema.no_entity,
        **roles,
    )
    return table, plan


@pytest.fixture(scope="module")
def built(transfers):
    aggregates = {
        "Senders on device": {"by": "DeviceId", "agg": "distinct", "of": "sender", "window": "3d"},
        "failed": {"by": "sender", "agg": "sum", "of": "amount", "where": "NOT ok -- declined"},
        "fees": {"by": "receiver", "agg": "count", "of": "fee", "phrase": "fees paid lately"},
        "fee_before": {"by": "sender", "agg": "last", "of": "fee", "n": 2},
        "since_paid": {"by": "sender", "matches": "receiver", "agg": "time_since"},
    }
    table, plan = planned(transfers, aggregates, same_entities=[["sender", "receiver"]])
    rows = add_history(table.rows, plan, F.lit(True)).toPandas().sort_values(ID)
    return table.schema, plan, rows


@pytest.mark.parametrize(
    ("feature", "by_hand"),
    [
        ("senders_on_device", [1, 2, np.nan, 2, np.nan]),
        ("failed", [0, 20, 40, 0, 45]),
        ("fees", [1, 0, 1, 1, 2]),
        ("fee_before", [np.nan, np.nan, np.nan, np.nan, 1]),
        ("since_paid", [np.nan, 1, np.nan, 1, 5]),
        ("sender__as_receiver__sum_7d", [0, 10, 0, 60, 80]),
    ],
)
def test_an_aggregate_equals_a_hand_calculation(built, feature, by_hand):
    np.testing.assert_array_equal(built[2][feature], by_hand)


def test_a_column_that_only_an_aggregate_reads_is_no_feature(built):
    assert "fee" not in built[0].numbers


@pytest.mark.parametrize(
    ("feature", "phrase"),
    [
        ("senders_on_device", "this deviceid's 3-day number of distinct sender values"),
        ("failed", "this sender's 30-day total amount where NOT ok -- declined"),
        ("fees", "fees paid lately"),
        ("sender__as_receiver__sum_7d", "this sender's 7-day total amount as receiver"),
    ],
)
def test_each_has_a_phrase(built, feature, phrase):
    assert built[1].describe(feature) == phrase


@pytest.mark.parametrize(
    ("aggregate", "message"),
    [
        ({"agg": "sum", "of": "fraud"}, "tells the outcome"),
        ({"where": "fraud = 1"}, "tells the outcome"),
        ({"by": "sex"}, "protected attribute"),
        ({"by": "sendr"}, 'Did you mean "sender"'),
        ({"agg": "mean", "of": "receiver"}, "holds no numbers"),
        ({"agg": "mean"}, "needs `of`"),
        ({"where": "amount + 1"}, r"history\.aggregates\.x\.where cannot be computed"),
        ({"where": "rand() < 0.5"}, "its own row alone"),
        ({"from": "logins"}, "events: true"),
    ],
)
def test_a_wrong_aggregate_is_refused_by_name(transfers, aggregate, message):
    with pytest.raises(BadInput, match=message):
        planned(transfers, {"x": {"by": "sender", "agg": "count"} | aggregate})


def test_a_key_whose_digits_were_rounded_is_refused(transfers):
    rounded = transfers.withColumn("account", F.lit(4.53201e17))
    with pytest.raises(BadInput, match=r'"account".*rounded'):
        planned(rounded, {"x": {"by": "account", "agg": "count"}})[0].count()


def test_an_aggregate_cannot_take_the_name_of_a_column(transfers):
    with pytest.raises(BadInput, match="needs a name that no column"):
        planned(transfers, {"Fee": {"by": "sender", "agg": "count"}})

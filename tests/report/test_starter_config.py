import pandas as pd
import pytest
import yaml

from fraud_spark.config.input import InputConfig
from fraud_spark.config.job import Config
from fraud_spark.data.schema.describe import describe_table
from fraud_spark.data.table import read_table
from fraud_spark.errors import BadInput
from fraud_spark.report.starter_config import starter_config


@pytest.fixture
def starter(spark, tmp_path):
    def starter(columns, label=None):
        path = tmp_path / "My cards #1.parquet"
        pd.DataFrame(columns).to_parquet(path)
        return starter_config(describe_table(spark, InputConfig(path=str(path)), label))

    return starter


def payments(days, rows=300):
    return {
        "CustomerID": [n % 40 for n in range(rows)],
        "TransactionID": range(rows),
        "date_of_birth": pd.date_range("1980-01-01", periods=rows),
        "bookedAt": pd.date_range(
            "2024-01-01", pd.Timestamp("2024") + pd.Timedelta(days, "D"), rows
        ),
        "Amount (EUR)": [n / 4 for n in range(rows)],
        "card_type": ["visa", "amex"] * (rows // 2),
        "Status": ["Fraud" if n % 10 == 0 else "OK" for n in range(rows)],
    }


def test_the_guessed_config_reads_the_table_unedited(spark, starter):
    settings = yaml.safe_load(starter(payments(days=200)))
    assert settings["columns"] == {
        "label": "Status",
        "positive": "fraud",
        "id": "TransactionID",
        "time": "bookedAt",
        "amount": "Amount (EUR)",
        "entities": ["CustomerID"],
        "exclude": [],
    }
    assert (settings["label_delay"], settings["output"]) == ("7d", {"path": "out/my_cards_1"})
    counts = read_table(spark, Config.checked(settings)).count()
    assert (counts.bad, counts.good) == (30, 270)


@pytest.mark.parametrize(
    "columns",
    [
        {"Posted": ["03/05/2024", "03/25/2024"], "Hr": ["2:07 PM", "9:00:05 am"]},
        {"Yr": [2024] * 2, "Month": ["March", "MAY"], "Day": [5, 6], "t": ["14:07", "9:00"]},
        {"trx_date": [20240305, 20240306], "trx_time": [140700, 5]},
        {"value_date": [45356, 45357], "hour": [14, 0], "minute": [7, 0]},
        {"ts": [1709647620 * 10**9, 1709647621 * 10**9]},
        {"date": [240305, 991231], "time": [50820, 86399]},
    ],
)
def test_a_derived_time_is_right_unedited(spark, starter, columns):
    settings = yaml.safe_load(starter({"id": [1, 2], "x": [1, 2], "y": [0, 1]} | columns))
    rows = read_table(spark, Config.checked(settings)).rows.orderBy("_id")
    first, second = rows.selectExpr("string(_time)").collect()
    assert (first[0], second[0] is None) == ("2024-03-05 14:07:00", False)


def test_rare_repeats_and_shared_accounts_are_entities(spark, starter):
    count = 40_000
    columns = {
        "when": pd.date_range("2024-01-01", periods=count, freq="min"),
        "Debit Acct": [n % 900 for n in range(count)],
        "Credit Acct": [n % 700 for n in range(count)],
        "device": [{"hash": f"d{n if n < count - 1 else 0}"} for n in range(count)],
    }
    settings = yaml.safe_load(starter(columns))
    assert settings["columns"]["entities"] == [
        {"acct": ["Debit Acct", "Credit Acct"]},
        "device.hash",
    ]


def test_a_short_table_gets_no_delay(starter):
    assert "label_delay" not in yaml.safe_load(starter(payments(days=5)))


def test_an_id_with_one_duplicate_outside_the_sample_is_no_id(starter):
    columns = {"id": [*range(200_000), 5], "label": [0, 1] * 100_000 + [0]}
    assert "id" not in yaml.safe_load(starter(columns))["columns"]


def test_a_profile_is_recognised(starter):
    names = ["Time", *(f"V{n}" for n in range(1, 29)), "Amount", "Class"]
    settings = yaml.safe_load(starter({name: [0, 1] for name in names}))
    assert settings["input"]["profile"] == "ulb"
    assert "columns" not in settings


def test_text_from_the_table_stays_text(starter):
    label = 'no\nseed: 1 # "x"\u2028y'
    text = starter({label: ["a\nb: 1", "c: [", "c: ["], "note": ["x\x85y: 2"] * 3}, label)
    settings = yaml.safe_load(text)
    assert set(settings) == {"name", "input", "columns", "output"}
    assert settings["columns"] == {"label": label, "positive": "a\nb: 1", "exclude": []}


def test_what_cannot_be_guessed_is_put_to_the_user(starter):
    text = starter({"date": ["03/04/2020", "05/04/2020"], "x": [1, 2]})
    assert "columns.label" in text
    assert "input.date_order" in text
    assert "TO SETTLE: No time" in starter({"period": [1, 2], "label": [0, 1]})
    with pytest.raises(BadInput, match="--label"):
        starter({"x": [1, 2]}, "y")

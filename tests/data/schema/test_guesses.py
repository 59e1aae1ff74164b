"""What `init` makes of names and values."""

from collections import Counter

import pytest
from pyspark.sql.types import StringType

from fraud_spark.config import column_names
from fraud_spark.data.parsing.sample import Sample
from fraud_spark.data.schema.column_types import infer_type
from fraud_spark.data.schema.event_time import guess_time
from fraud_spark.data.schema.parties import guess_parties
from fraud_spark.data.schema.roles import RoleGuesser

ROWS = range(200)
DAYS = [f"2024-01-{n % 28 + 1:02}" for n in ROWS]
CLOCKS = [f"{n % 24}:{n % 60:02}" for n in ROWS]
MOMENTS = [f"{day} {clock}" for day, clock in zip(DAYS, CLOCKS, strict=True)]
NAMES = [f"{'BDJKLMNRST'[n % 10]}{'aeiou'[n % 50 // 10]}na" for n in ROWS]
MONEY = [n + 0.5 for n in ROWS]


def numbers(count, start=0, step=1):
    return [start + n % count * step for n in ROWS]


def codes(prefix, count):
    return [f"{prefix}{n}" for n in numbers(count)]


def table(columns):
    pairs = list(columns.items()) if isinstance(columns, dict) else columns
    names = column_names.original_names([name for name, _ in pairs], "t")
    values = {name: Counter(map(str, cells)) for name, (_, cells) in zip(names, pairs, strict=True)}
    sample = Sample(values, len(ROWS))
    return RoleGuesser(names, {n: infer_type(n, StringType(), sample) for n in names}, sample)


@pytest.mark.parametrize(
    ("columns", "used", "unit"),
    [
        ({"Time": CLOCKS, "Date": DAYS}, "date time", None),
        (
            {"pickup_time": CLOCKS, "order_time": CLOCKS, "order_date": DAYS},
            "order_date order_time",
            None,
        ),
        ({"day": DAYS, "timestamp": MOMENTS}, "timestamp", None),
        ({"card_issued": DAYS, "account_created": MOMENTS, "tx_date": DAYS}, "tx_date", None),
        (
            {
                "renewal": DAYS,
                "Year": numbers(3, 2020),
                "Month": numbers(12, 1),
                "Day": numbers(28, 1),
                "Time": CLOCKS,
            },
            "year month day time",
            None,
        ),
        ({"TRANS_DATE": DAYS, "unixtime": numbers(200, 1_700_000_000)}, "unixtime", "second"),
        ({"createdAt": numbers(200, 1_700_000_000_000)}, "createdat", "millisecond"),
        ({"event_ts": numbers(200, 1_700_000_000_000_000)}, "event_ts", None),
        ({"datetime": numbers(50, 20240105101500)}, "datetime", None),
    ],
)
def test_the_time_is_found(columns, used, unit):
    guess = guess_time(table(columns))
    assert (guess.columns, guess.unit, guess.doubt) == (used.split(), unit, None)


@pytest.mark.parametrize(
    "columns",
    [
        {"step": numbers(200)},
        {"Time": numbers(200, 0, 900)},
        {"day": numbers(90)},
        {"renewal": DAYS},
        {"issue_year": numbers(3, 2020), "issue_month": numbers(12, 1)},
    ],
)
def test_a_doubtful_time_is_put_to_the_user(columns):
    assert guess_time(table(columns)).doubt


def test_other_dates_and_durations_are_no_time():
    columns = {
        "dob": DAYS,
        "time_on_site": numbers(200, 0, 900),
        "hour": numbers(24),
        "clock": CLOCKS,
    }
    columns |= {"birth_year": numbers(9, 1980), "birth_month": numbers(12, 1)}
    assert guess_time(table(columns)) is None


RINGS = [f"d{n if n > 5 else 0}" for n in ROWS]


@pytest.mark.parametrize(
    ("columns", "entities"),
    [
        (
            {"Receiver_account": numbers(70), "Sender_account": numbers(90)},
            ["sender_account receiver_account"],
        ),
        ({"nameOrig": codes("C", 90), "nameDest": codes("C", 70)}, ["nameorig namedest"]),
        ({"from": codes("0x", 90), "to": codes("0x", 70)}, ["from to"]),
        ([("Account", codes("A", 90)), ("Account", codes("A", 70))], ["account account_2"]),
        (
            {"user": numbers(90, 0, 9973), "counterparty": numbers(70, 0, 9973)},
            ["user counterparty"],
        ),
        ({"payer": codes("P", 90), "payee": codes("M", 70)}, ["payer", "payee"]),
        ({"TERMINAL_ID": numbers(70), "CUSTOMERID": numbers(90)}, ["customerid", "terminal_id"]),
        ({"card1": numbers(90), "card2": numbers(70)}, ["card1"]),
        ({"ENTITY_ID": RINGS, "household_id": numbers(60)}, ["entity_id", "household_id"]),
        ({"DeviceFingerprint": RINGS, "email": codes("m", 200)}, ["devicefingerprint"]),
        ({"merchant_name": NAMES, "merchant_id": numbers(50)}, ["merchant_id"]),
        ({"merchant": NAMES, "Customer": NAMES, "holder_name": NAMES}, ["merchant"]),
        ({"origin": NAMES, "credit": numbers(90), "num_accounts": numbers(20)}, []),
        ({"oldbalanceDest": numbers(90), "account_age": numbers(90), "card": codes("v", 4)}, []),
        ({"product_id": numbers(60), "order_id": numbers(199), "category_id": numbers(40)}, []),
    ],
)
def test_the_entities_are_found(columns, entities):
    parties = guess_parties(table(columns), (), pytest.fail)
    assert [" ".join(roles) for roles in parties.entities] == entities


def test_names_of_people_are_no_features():
    columns = {"first": NAMES, "Surname": NAMES, "client": NAMES, "city": NAMES, "last": MONEY}
    assert guess_parties(table(columns), (), pytest.fail).personal_names == [
        "first",
        "surname",
        "client",
    ]


@pytest.mark.parametrize(
    ("names", "amount"),
    [
        ("AmountDelinquent LoanOriginalAmount", "loanoriginalamount"),
        ("AMT_INCOME_TOTAL AMT_ANNUITY AMT_CREDIT", "amt_credit"),
        ("fee_amount avg_amount_30d amount_paid", "amount_paid"),
        ("funded_amnt loan_amnt", "loan_amnt"),
        ("chargeback_amount amount_past_due", None),
    ],
)
def test_the_amount_is_the_money_at_stake(names, amount):
    assert table(dict.fromkeys(names.split(), MONEY)).amount() == amount


def test_a_sum_that_most_rows_lack_is_not_the_amount():
    assert table({"cashback_amount": [0] * 190 + MONEY[:10], "price": MONEY}).amount() == "price"

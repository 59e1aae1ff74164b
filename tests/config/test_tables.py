import pytest

from fraud_spark.config import column_names
from fraud_spark.config.job import Config
from fraud_spark.errors import BadInput


def table(name="customer", **settings):
    given = {"path": "customers.csv", "key": "card"} | settings
    return Config.checked({"tables": {name: given}}).tables[name]


@pytest.mark.parametrize(
    ("key", "pairs"),
    [
        ("card", {"card": "card"}),
        (["bank", "card"], {"bank": "bank", "card": "card"}),
        ({"card": "Card No"}, {"card": "Card No"}),
    ],
)
def test_a_key_is_a_name_a_list_or_a_mapping(key, pairs):
    assert table(key=key).key == pairs


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"key": []}, "tables.customer.key"),
        ({"key": [{"a": "b"}]}, "give a column, a list of them"),
        ({"path": None}, "give `path` or `table`"),
        ({"delay": "1d"}, "`delay` needs `time`"),
        ({"events": True}, "`events` needs `time`"),
        ({"name": "Card Holder"}, '"Card Holder" cannot start the names of columns'),
    ],
)
def test_a_table_that_cannot_be_joined_is_refused(settings, message):
    with pytest.raises(BadInput, match=message):
        table(**settings)


def test_a_side_column_is_told_from_one_of_the_input_that_is_spelled_like_it():
    both = ["merchant_lat", "merchant__lat"]
    assert column_names.find("Merchant__Lat", both) == "merchant__lat"
    assert column_names.find("Merchant Lat", both) == "merchant_lat"

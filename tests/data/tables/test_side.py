from dataclasses import dataclass
from datetime import date

import pandas as pd
import pytest

from fraud_spark.config.job import Config
from fraud_spark.data.extra_columns import evaluation_columns, kept_columns
from fraud_spark.data.table import read_table
from fraud_spark.data.tables.schema import CLOSES_VERSION
from fraud_spark.errors import BadInput, GateFailed
from fraud_spark.inference.bundle.input_schema import InputSchema, TableSchema
from fraud_spark.workflows.stages.side_tables import check_names, check_smote_inputs

CARDS = range(6)
CUSTOMERS = "Card No;Valid From;valid_to;is_current;Limit;gender;email;zip\n" + "".join(
    f"{n};13.01.2024;20.02.2024;N;1.000,5;F;a{n}@example.org;0{n}\n"
    f"{n};20.02.2024;;Y;2.000,5;F;a{n}@example.org;0{n}\n"
    for n in CARDS
)
COLUMNS = {
    "id": "id",
    "time": "at",
    "entities": ["merchant__chain"],
    "exclude": ["merchant__internal"],
    "types": {"merchant__size": "category"},
    "derived": {
        "share": "amount / customer__Limit",
        "mailbox": "upper(customer__email)",
        "day": "to_date(at)",
    },
}


@dataclass
class Tables:
    spark: object
    folder: object

    def path(self, name):
        return str(self.folder / name)

    def read(self, tables, schema=None, joined=None, columns=COLUMNS, **settings):
        given = {"input": {"path": self.path("rows")}, "columns": columns, "tables": tables}
        config = Config.checked(given | settings)
        extras = [*kept_columns(config), *evaluation_columns(config)]
        return read_table(self.spark, config, schema=schema, extras=extras, joined=joined)

    @property
    def all(self):
        customer = {"path": self.path("customers.csv"), "key": {"card": "cardNo"}}
        return {
            "chain": {"path": self.path("chains"), "key": {"merchant__chain": "name"}},
            "customer": customer | {"time": "valid_from"},
            "merchant": {"path": self.path("merchants"), "key": "merchant"},
            "fx": {"path": self.path("fx.csv"), "key": "day"},
        }

    def with_customers(self, text):
        (self.folder / "other.csv").write_text(text)
        return self.all | {"customer": self.all["customer"] | {"path": self.path("other.csv")}}


@pytest.fixture(scope="module")
def tables(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    days = [date(2024, 1, 1), date(2024, 1, 31), date(2024, 3, 1)]
    rows = {"id": [1, 2, 3], "at": days, "card": [0, 1, 2], "merchant": ["a", "b", "c"]}
    pd.DataFrame(rows | {"merchant_lat": 5.0, "amount": 4002.0}).to_parquet(folder / "rows")
    merchants = {"merchant": ["a", "b"], "lat": [1.0, 2.0], "chain": ["x", "unknown"]}
    pd.DataFrame(merchants | {"size": 3, "internal": 1}).to_parquet(folder / "merchants")
    pd.DataFrame({"name": ["x"], "shops": [7]}).to_parquet(folder / "chains")
    (folder / "customers.csv").write_text(CUSTOMERS)
    (folder / "fx.csv").write_text("day,rate\n31/01/2024,1.5\n")
    return Tables(spark, folder)


@pytest.fixture(scope="module")
def trained(tables):
    table = tables.read(tables.all, keep=["customer__zip"], segments=["customer__gender"])
    return table, [row.asDict() for row in table.rows.orderBy("_id").collect()]


@pytest.fixture(scope="module")
def schema(trained):
    return InputSchema.model_validate_json(trained[0].schema.model_dump_json(by_alias=True))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("customer__limit", [None, 1000.5, 2000.5]),
        ("share", [None, 4.0, 4002 / 2000.5]),
        ("merchant_lat", [5, 5, 5]),
        ("merchant__lat", [1, 2, None]),
        ("merchant__size", ["3", "3", None]),
        ("merchant__chain", ["x", None, None]),
        ("chain__shops", [7, None, None]),
        ("fx__rate", [None, 1.5, None]),
        ("_kept_customer__zip", [None, "01", "02"]),
        ("_segment_customer__gender", [None, "F", "F"]),
    ],
)
def test_side_columns_serve_wherever_a_column_of_the_input_does(trained, column, values):
    assert [row[column] for row in trained[1]] == values


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ("customer__gender", "protected"),
        ("customer__email", "e-mail"),
        ("mailbox", "e-mail"),
        ("customer__valid_to", CLOSES_VERSION),
        ("customer__is_current", CLOSES_VERSION),
    ],
)
def test_side_columns_that_must_not_be_features_are_left_out(schema, column, reason):
    assert column not in schema.inputs
    assert reason in schema.left_out[column]


def test_scoring_reads_a_table_as_training_did(tables, schema):
    """Alone, neither this date nor this number would show how it is meant."""
    later = tables.with_customers('card_no,valid_from,limit,zip\n2,01.03.2024,"1.500",12\n')
    row = tables.read(later, schema).rows.where("_id = 3").first()
    assert (row.customer__limit, row.customer__zip) == (1500, "12")


def test_a_table_that_is_newer_than_the_model_can_be_kept_and_filtered_by(tables, schema):
    added = tables.all | {"shop": tables.all["merchant"]}
    source = {"path": tables.path("rows"), "where": "shop__lat > 1"}
    table = tables.read(added, schema, joined=(), keep=["shop__size"], input=source)
    assert table.rows.select("_id", "_kept_shop__size").collect() == [("2", 3)]


def test_no_table_is_opened_for_rows_that_need_none_of_its_columns(tables, schema):
    rows = tables.read({}, schema, joined=()).rows
    assert "amount" in rows.columns
    assert not {"share", "customer__limit"} & {*rows.columns}


def test_a_row_that_is_rejected_on_its_day_is_no_history_either(tables):
    lines = [f"{n},2024-03-01,a,{n}.5" for n in range(9)]
    (tables.folder / "fees.csv").write_text(
        "\n".join(["id,at,merchant,fee", *lines, "9,2024-03-01,a,x"])
    )
    columns = {
        "id": "id",
        "time": "at",
        "exclude": ["fee"],
        "derived": {"cost": "fee * merchant__lat"},
    }
    given = {"columns": columns, "input": {"path": tables.path("fees.csv")}}
    merchant = {"merchant": tables.all["merchant"]}
    schema = tables.read(merchant, **given).schema
    assert tables.read(merchant, schema, joined=(), **given).rows.count() == 9


def test_a_model_asks_for_a_table_that_the_config_has_lost(tables, schema):
    with pytest.raises(BadInput, match='reads the table "customer", but the config has none'):
        tables.read({}, schema, joined=["share"])


def test_a_repeated_version_is_refused_by_name(tables, schema):
    repeated = tables.with_customers(CUSTOMERS + CUSTOMERS.splitlines()[-1])
    message = 'tables.customer: .* has 2 rows with Card No "5" and Valid From "2024-02-20'
    with pytest.raises(BadInput, match=message):
        tables.read(repeated, schema, joined=["share"])


def test_a_repeated_key_is_refused_by_name(tables):
    static = {"shop": {"path": tables.path("merchants"), "key": {"card": "size"}}}
    with pytest.raises(BadInput, match=r'tables\.shop: .* has 2 rows with size "3"'):
        tables.read(static, columns={})


def test_unreadable_values_are_gated(tables, schema):
    damaged = tables.with_customers(CUSTOMERS.replace("2.000,5", "high", 1))
    with pytest.raises(GateFailed, match=r'"customer" .* limit is not a number \(1\)'):
        tables.read(damaged, schema, joined=["share"])


def test_a_key_cannot_come_from_its_own_table(tables):
    circular = {"shop": {"path": tables.path("merchants"), "key": {"shop__chain": "merchant"}}}
    with pytest.raises(BadInput, match='"shop__chain" needs "shop__chain"'):
        tables.read(circular, columns={})


def test_an_events_table_that_no_aggregate_uses_is_refused(tables):
    events = {"logins": tables.all["customer"] | {"events": True}}
    with pytest.raises(BadInput, match=r"tables\.logins holds events, .* `from: logins`"):
        tables.read(events, columns={"time": "at"})


def test_a_side_column_cannot_take_the_name_of_a_feature(schema):
    with pytest.raises(BadInput, match=r'tables\.fx gives the column "fx__rate"'):
        check_names(schema.model_copy(update={"categories": ["fx"]}), ())


def test_smote_refuses_a_side_column_that_is_named_like_an_encoding():
    tables = {"fx": TableSchema(key={"currency": "currency"})}
    schema = InputSchema(kinds={"fx__rate": "number"}, numbers=["fx__rate"], tables=tables)
    check_smote_inputs(schema, Config())
    config = Config.checked({"models": {"m": {"kind": "xgboost", "steps": [{"kind": "smote"}]}}})
    with pytest.raises(BadInput, match=r"smote.*fx__rate"):
        check_smote_inputs(schema, config)

import pytest

from fraud_spark.config.input import SourceConfig
from fraud_spark.data.side_table import read_columns
from fraud_spark.errors import BadInput
from fraud_spark.runtime.session import job_settings


@pytest.fixture
def columns(spark, tmp_path):
    def columns(text, kinds, where=None):
        (tmp_path / "t.csv").write_text(text)
        source = SourceConfig(path=str(tmp_path / "t.csv"), where=where)
        with job_settings(spark, "Europe/Berlin"):
            return read_columns(spark, source, kinds)

    return columns


def test_columns_come_typed_and_in_the_order_given(columns):
    text = (
        "Reported,Risk,Key,Bad,kind\n"
        "31/01/2020,0.30000000000000004,007,yes,1\n01/02/2020,,12.0,,1\n01/02/2020,x,3,no,2\n"
    )
    kinds = {"key": "text", "bad": "label", "risk": "number", "reported": "time"}
    rows = columns(text, kinds, "kind = 1").selectExpr("c0", "c1", "c2", "string(c3)").collect()
    assert list(map(tuple, rows)) == [
        ("007", 1, 0.1 + 0.2, "2020-01-30 23:00:00"),
        ("12", None, None, "2020-01-31 23:00:00"),
    ]


@pytest.mark.parametrize(
    ("kinds", "message"),
    [({"a": "number"}, 'a is not a number.*"x"'), ({"b": "label"}, '"3"'), ({"c": "text"}, '"c"')],
)
def test_what_cannot_be_read_is_an_error(columns, kinds, message):
    with pytest.raises(BadInput, match=message):
        columns("a,b\n1,0\nx,3\n", kinds)

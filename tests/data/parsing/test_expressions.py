import pytest

from fraud_spark.data.parsing.expressions import resolve_names
from fraud_spark.errors import BadInput

ROWS = "id,Amount,Old Balance,day,clock,y\n1,5,10,2020-01-02,10:30,1\n2,5,0,2020-01-03,11:00,0\n"


def test_names_are_matched_but_text_functions_and_keywords_are_left():
    sql = "CASE WHEN oldBalance > day(`Day`) THEN 'oldBalance' END"
    assert resolve_names(sql, ["old_balance", "day", "end"]) == (
        "CASE WHEN `old_balance` > day(`day`) THEN 'oldBalance' END",
        ["old_balance", "day", "end"],
    )


def test_derived_columns_are_features_and_work_at_scoring(read, values):
    derived = {"Share": "amount / `Old Balance`", "size": "IF(share > 0.1, 'big', '')"}
    table = read(ROWS, id="id", label="y", features=["amount"], derived=derived)
    assert (table.schema.numbers, table.schema.categories) == (["amount", "share"], ["size"])
    assert values(table, "share", "size") == [(0.5, "big"), (None, None)]
    schema = table.schema
    assert values(read("id,amount,old_balance\n3,1,2\n", schema=schema), "size") == ["big"]
    with pytest.raises(BadInput, match='lacks "Old Balance"'):
        read("id,amount\n3,1\n", schema=schema)


def test_the_time_can_be_derived_from_a_date_and_a_clock(read, values):
    derived = {"at": "to_timestamp(date(day) || ' ' || clock)"}
    table = read(ROWS, id="id", time="at", derived=derived)
    assert values(table, "_time") == ["2020-01-02 10:30:00", "2020-01-03 11:00:00"]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("amount * Y", "tells the outcome"),
        ("hash(*)", "its own row|by name"),
        ("sum(amount)", "no window or aggregate"),
        ("lag(amount) OVER (ORDER BY id)", "no window or aggregate"),
        ("explode(array(1, 2))", "no window or aggregate"),
        ("rand()", "its own row"),
        ("datediff(current_date, day)", "its own row"),
        ("(SELECT 1)", "its own row"),
        ("amont + 1", "no column `amont`"),
        ("amount +", "Syntax error"),
        ("array(amount)", "must give a number"),
    ],
)
def test_a_bad_expression_is_named(spark, read, sql, message):
    rows = spark.sql("SELECT 1 id, 2.5 amount, DATE '2020-01-01' day, 0 y")
    with pytest.raises(BadInput, match=rf"columns\.derived\.extra.*({message})"):
        read(rows, label="y", derived={"extra": sql})

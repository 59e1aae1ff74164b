import subprocess
import sys

import pytest

from fraud_spark.data.parsing.expressions import (
    check_deterministic,
    check_no_internal_columns,
    resolve_names,
)
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema

ROWS = "id,Amount,Old Balance,day,clock,y\n1,5,10,2020-01-02,10:30,1\n2,5,0,2020-01-03,11:00,0\n"


SCHEMA = InputSchema(
    kinds={"id": "text", "amount": "number", "old_balance": "number"},
    derived={"share": "amount / `old_balance`", "size": "IF(share > 0.1, 'big', '')"},
    categories=["size"],
    id="id",
    original_names={"old_balance": "Old Balance"},
)
COLUMNS = ["old_balance", "day", "end", "from", "release", "month", "x", "y"]


@pytest.mark.parametrize(
    ("sql", "resolved", "reads"),
    [
        (
            "oldBalance>1e3 OR 'oldBalance'=r'\\'",
            "`old_balance`>1e3 OR 'oldBalance'=r'\\'",
            "old_balance",
        ),
        ("array(oldBalance, x)[0]", "array(`old_balance`, x)[0]", "old_balance x"),
        ("cast(x AS double) AS y", None, "x"),
        ("day(`Day`)", "day(`day`)", "day"),
        ("CASE WHEN x > 1 THEN 1 END", None, "x"),
        ("CASE WHEN x > 1 THEN end END", None, "x end"),
        ("x /* not y, or rand(), or * */ + 1 -- nor Y", None, "x"),
        ("exists(array(x), Y -> y > day)", None, "x day"),
        ("transform(array(y), y -> y + 1)", None, "y"),
        ("named_struct('y', x).y + x.oldBalance", None, "x"),
        ("datediff(day, x, end) + extract(month FROM x)", None, "x end"),
        ("datediff(day, x)", None, "day x"),
        ("x + INTERVAL 1 DAY", None, "x"),
        ("trunc(x, month)", None, "x month"),
        ("from = 'GB'", None, "from"),
        ("release > Old_Balance", None, "release old_balance"),
    ],
)
def test_only_columns_are_resolved_and_the_rest_stays_as_written(sql, resolved, reads):
    assert resolve_names(sql, COLUMNS) == (resolved or sql, reads.split())
    check_deterministic(sql, COLUMNS, "rule")


@pytest.mark.parametrize(
    ("sql", "resolved"),
    [
        ("user.Id || user['id']", "`user_id` || `user_id`"),
        ("order.from.items[0].price", "`order_from_items`[0].price"),
        ("attrs.k + attrs['k']", "attrs.k + attrs['k']"),
    ],
)
def test_a_path_is_read_as_far_as_it_names_a_field(sql, resolved):
    columns = {"user_id": "user.id", "order_from_items": "order.from.items"}
    columns |= {"attrs": "attrs", "attrs_k": "attrs_k"}
    assert resolve_names(sql, columns)[0] == resolved
    check_deterministic(sql, columns, "rule")


def test_sql_that_cannot_be_parsed_reads_every_column_that_it_mentions():
    """A filter, or an expression that a bundle holds, is left for Spark to judge."""
    assert resolve_names("oldBalance !> x", COLUMNS) == (
        "`old_balance` !> x",
        ["old_balance", "x"],
    )


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("hash(*)", "by name"),
        ("hash(/* all */ *)", "by name"),
        ("to_json(struct(t.*))", "by name"),
        ("IDENTIFIER('y')", "by name"),
        ("rand()", "`rand`"),
        ("`rand` /* */ (1)", "`rand`"),
        ("unix_timestamp()", "`unix_timestamp`"),
        ("datediff(current_date, day)", "`current_date`"),
        ("`current_timestamp` > x", "`current_timestamp`"),
        ("(SELECT 1)", "`select`"),
        ("EXISTS (FROM t SELECT 1)", "`select`"),
        ("x IN (TABLE t)", "cannot be checked"),
        ("rand() AS z", "`rand`"),
        ("array(rand())[0]", "`rand`"),
        ("${env:HOME}", "cannot be checked"),
        ("x +", "Syntax error"),
        ("'open", "Syntax error"),
    ],
)
def test_an_expression_that_may_not_follow_from_its_columns_is_refused(sql, message):
    with pytest.raises(BadInput, match=f"^rule .*{message}"):
        check_deterministic(sql, COLUMNS, "rule")


def test_no_function_of_spark_hides_a_column_from_the_parser(spark):
    functions = [name for name, *_ in spark.sql("SHOW FUNCTIONS").collect() if name.isidentifier()]
    forms = ("{}(y)", "{}(y)[0]", "{}(1, y)[0]", "{}(y).a", "{}(x, 1, y) > 0")
    calls = [form.format(name) for name in functions for form in forms]
    assert len(calls) > 1000
    assert [sql for sql in calls if "y" not in resolve_names(sql, COLUMNS)[1]] == []


def test_an_internal_column_is_refused():
    with pytest.raises(BadInput, match="no column `_label`"):
        check_no_internal_columns("exists(array(1), _v -> _v = `_label`)", COLUMNS, "rule")


def test_the_parser_is_not_imported_for_a_job_with_no_sql():
    code = (
        "import sys; from fraud_spark.data.parsing.expressions import resolve_names; "
        "resolve_names('', ['x']); sys.exit('sqlglot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_label_named_in_a_keyword_or_a_comment_is_not_read(read, values):
    derived = {"big": "CASE WHEN amount > 2 /* end */ THEN 1 ELSE 0 END"}
    schema = read("id,amount,end\n1,5,1\n", id="id", label="end", derived=derived).schema
    assert values(read("id,amount\n1,5\n2,1\n", schema=schema), "big") == [1, 0]


def test_derived_columns_are_features(read, values):
    derived = {"Share": "amount / `Old Balance`", "size": "IF(share > 0.1, 'big', '')"}
    table = read(ROWS, id="id", label="y", features=["amount"], derived=derived)
    assert (table.schema.numbers, table.schema.categories) == (["amount", "share"], ["size"])
    assert values(table, "share", "size") == [(0.5, "big"), (None, None)]


def test_derived_columns_are_computed_at_scoring(read, values):
    assert values(read("id,amount,old_balance\n3,1,2\n", schema=SCHEMA), "size") == ["big"]


def test_scoring_needs_what_a_derived_column_reads(read):
    with pytest.raises(BadInput, match='lacks "Old Balance"'):
        read("id,amount\n3,1\n", schema=SCHEMA)


def test_the_time_can_be_derived_from_a_date_and_a_clock(read, values):
    derived = {"at": "to_timestamp(date(day) || ' ' || clock)"}
    table = read(ROWS, id="id", time="at", derived=derived)
    assert values(table, "_time") == ["2020-01-02 10:30:00", "2020-01-03 11:00:00"]


def test_rows_that_differ_only_in_a_derived_time_get_other_ids(read, values):
    text = "day,x\n2020-01-02,1\n2020-01-03,1\n"
    ids = values(read(text, time="at", derived={"at": "day + INTERVAL 1 HOUR"}), "_id")
    assert [made[-2:] for made in ids] == ["-1", "-1"]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("amount * Y", "tells the outcome"),
        ("sum(amount)", "no window or aggregate"),
        ("lag(amount) OVER (ORDER BY id)", "no window or aggregate"),
        ("explode(array(1, 2))", "no window or aggregate"),
        ("rand()", "its own row"),
        ("amont + 1", "no column `amont`"),
        ("array(amount)", "must give a number"),
    ],
)
def test_a_bad_expression_is_named(spark, read, sql, message):
    rows = spark.sql("SELECT 1 id, 2.5 amount, DATE '2020-01-01' day, 0 y")
    with pytest.raises(BadInput, match=rf"columns\.derived\.extra.*({message})"):
        read(rows, label="y", derived={"extra": sql})

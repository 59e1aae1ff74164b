from datetime import date
from decimal import Decimal

ACCOUNT = 1_234_567_890_123_456_789


def test_a_kept_column_has_its_stored_type_and_value(spark, read, values):
    kept = "account bigint, branch int, fee decimal(9,2), day date, code string, on boolean"
    row = (ACCOUNT, 42, Decimal("1.50"), date(2020, 1, 2), "12", True)
    rows = spark.createDataFrame([(1, *row)], f"id int, {kept}")
    table = read(rows, id="id", config={"keep": rows.columns[1:]})
    names = [f"_kept_{name}" for name in rows.columns[1:]]
    assert values(table, *names) == [row]
    assert [dict(table.rows.dtypes)[name] for name in names] == [t for _, t in rows.dtypes[1:]]


def test_a_kept_column_of_a_csv_gets_a_type_that_loses_nothing(read, values):
    keep = ["account", "branch", "fee", "office", "ref"]
    header, config = f"id,x,{','.join(keep)}\n", {"keep": keep}
    schema = read(f"{header}1,1,7,7,7,7,7\n", id="id", features=["x"]).schema
    later = f"{header}1,1,{ACCOUNT},42,1.5,02139,A7\n2,1,{ACCOUNT + 1},,2,10001,8\n"
    found = values(read(later, schema=schema, config=config), *(f"_kept_{n}" for n in keep))
    assert str(found) == str(
        [(ACCOUNT, 42, 1.5, "02139", "A7"), (ACCOUNT + 1, None, 2.0, "10001", "8")]
    )

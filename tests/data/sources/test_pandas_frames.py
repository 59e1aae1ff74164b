import numpy as np
import pandas as pd

from fraud_spark.data.sources.pandas_frames import from_pandas, to_pandas

LONG = 2**62 + 1


def test_the_types_of_pandas_are_read(spark):
    columns = {
        "empty": [None, None],
        "mixed": [1, "a"],
        "level": pd.Categorical(["x", None]),
        "band": pd.cut([1, 9], [0, 5]),
        "half": np.array([1.5, np.nan], "float16"),
        "byte": np.array([200, 1], "uint8"),
        "month": pd.period_range("2024-01", periods=2, freq="M"),
        "device": [{"id": "a"}, None],
        7: pd.array([LONG, None], "Int64"),
    }
    rows = from_pandas(spark, pd.DataFrame(columns, pd.Index([4, 5], name="id")))
    texts = rows.selectExpr(*(f"string(`{name}`)" for name in rows.columns)).collect()
    assert dict(zip(rows.columns, zip(*texts, strict=True), strict=True)) == {
        "empty": (None, None),
        "mixed": ("1", "a"),
        "level": ("x", None),
        "band": ("(0.0, 5.0]", None),
        "half": ("1.5", None),
        "byte": ("200", "1"),
        "month": ("2024-01-01 00:00:00", "2024-02-01 00:00:00"),
        "device": ("{a}", None),
        "7": (str(LONG), None),
        "id": ("4", "5"),
    }


def test_digits_and_instants_survive_the_way_back(spark):
    rows = spark.sql(f"SELECT explode(array({LONG}, NULL)) n, timestamp_seconds(60) at")
    frame = to_pandas(rows, "Asia/Tokyo")
    assert frame.n.tolist() == [LONG, pd.NA]
    assert frame["at"][0].isoformat() == "1970-01-01T09:01:00+09:00"

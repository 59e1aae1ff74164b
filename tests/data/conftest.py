import pytest

from fraud_spark.config.job import Config
from fraud_spark.data.extra_columns import evaluation_columns, kept_columns
from fraud_spark.data.table import read_all_columns, read_table


@pytest.fixture
def read(spark, tmp_path):
    """Read CSV text, a path or a DataFrame. Other keywords are the config's `columns`."""

    def read(
        data, *, input=None, config=None, schema=None, span=(None, None), every=False, **roles
    ):
        if isinstance(data, str | bytes):
            path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
            path.write_bytes(data.encode() if isinstance(data, str) else data)
            data = path
        is_frame = hasattr(data, "schema")
        source = ({} if is_frame else {"path": str(data)}) | (input or {})
        settings = Config.checked({"input": source, "columns": roles} | (config or {}))
        if every:
            return read_all_columns(spark, settings)
        return read_table(
            spark,
            settings,
            origin=data if is_frame else None,
            schema=schema,
            span=span,
            extras=[*kept_columns(settings), *evaluation_columns(settings)],
        )

    return read


@pytest.fixture
def values():
    """The named columns of a table's rows in id order, with times as text."""

    def values(table, *columns):
        times = {name for name, kind in table.rows.dtypes if kind == "timestamp"}
        picked = [f"string(`{name}`)" if name in times else f"`{name}`" for name in columns]
        rows = sorted(table.rows.selectExpr("_id", *picked).collect(), key=lambda row: row[0])
        return [row[1] if len(columns) == 1 else tuple(row[1:]) for row in rows]

    return values

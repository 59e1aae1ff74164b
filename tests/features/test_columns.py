from fraud_spark.config.job import Config
from fraud_spark.data.table import read_table
from fraud_spark.features.columns import beside_inputs, model_inputs
from fraud_spark.names import ID, INPUT_HASH, LABEL
from fraud_spark.workflows.stages.row_hashes import with_input_hash

JAVA_COMPILES_BYTES = 8000


def test_the_scan_of_fifty_columns_stays_short_enough_for_java_to_compile(spark, tmp_path):
    numbers = [f"rand({n}) AS x{n}" for n in range(45)]
    words = [f"concat('v', id % 3) AS c{n}" for n in range(5)]
    spark.range(100).selectExpr("id", "int(id % 2) AS bad", *numbers, *words).write.parquet(
        str(tmp_path / "rows")
    )
    roles = {"id": "id", "label": "bad"}
    config = Config.checked({"input": {"path": str(tmp_path / "rows")}, "columns": roles})
    table = read_table(spark, config)
    rows = with_input_hash(table.rows, table.schema)
    inputs = model_inputs(table.schema.numbers, table.schema.categories)

    def longest_method(own):
        query = rows.selectExpr(*own, *inputs)._jdf.queryExecution()
        return query.debug().codegenToSeq().head()._3().maxMethodCodeSize()

    own = [ID, LABEL, INPUT_HASH]
    assert longest_method(beside_inputs(own)) < JAVA_COMPILES_BYTES < longest_method(own)

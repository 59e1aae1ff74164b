from fraud_spark.features.columns import beside_inputs, finite, model_inputs


def test_the_scan_of_forty_numbers_stays_short_enough_for_java_to_compile(spark, tmp_path):
    numbers = [f"x{n}" for n in range(40)]
    spark.range(1).selectExpr("id", *(f"rand(0) AS {n}" for n in numbers)).write.parquet(
        str(tmp_path / "rows")
    )
    hashed = f"xxhash64(id, {', '.join(map(finite, numbers))}) AS hashed"
    rows = spark.read.parquet(str(tmp_path / "rows")).selectExpr("*", hashed)

    def longest_method(own):
        query = rows.selectExpr(*own, *model_inputs(numbers, []))._jdf.queryExecution()
        return query.debug().codegenToSeq().head()._3().maxMethodCodeSize()

    assert longest_method(beside_inputs(["id", "hashed"])) < 8000
    assert longest_method(beside_inputs(["id", "hashed"])) < longest_method(["id", "hashed"])

from fraud_spark.evaluation.monitoring.broken_input import find_emptied_columns, usually_filled


def test_a_column_with_no_profile_is_broken_once_it_has_emptied(spark):
    def fees(usual):
        return spark.range(100).selectExpr(f"{usual} AS fee", "IF(id < 9, 1, NULL) AS rare")

    filled = usually_filled(fees("1.5D"), ["fee", "rare"])
    assert filled == ["fee"]
    assert find_emptied_columns(fees("1.5D"), filled, {}) == []
    (problem,) = find_emptied_columns(fees("double('NaN')"), filled, {"fee": "Fee"})
    assert problem.startswith('"Fee" is empty')

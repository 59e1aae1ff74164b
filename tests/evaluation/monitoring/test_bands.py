from pyspark.sql import functions as F

from fraud_spark.evaluation.monitoring.bands import band_rates
from fraud_spark.inference.bundle.training_profile import ScoreBand


def test_alerts_are_counted_among_rows_with_no_label_too(spark):
    cells = [(0.9, None), (0.7, 1), (0.6, None), (0.1, 0)]
    rows = spark.createDataFrame(cells, "_score double, _label int")
    bands = [
        ScoreBand(min_score=0.5, share=0.1, rate=0.5),
        ScoreBand(min_score=0, share=0.9, rate=0.01),
    ]
    found = band_rates(rows, F.lit("now"), bands, 0.7)["now"]
    assert [(band.rows, band.unknown, band.alerts) for band in found] == [(3, 2, 2), (1, 0, 0)]

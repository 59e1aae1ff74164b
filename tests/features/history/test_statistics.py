from fraud_spark.features.history.statistics import STATISTICS
from fraud_spark.inference.bundle.history_plan import PHRASES, HistoryFeature


def test_every_statistic_has_a_phrase_and_every_phrase_a_statistic():
    assert PHRASES.keys() == STATISTICS.keys()


def test_a_plan_says_that_a_statistic_uses_labels_exactly_when_it_reads_them():
    for name, statistic in STATISTICS.items():
        reads_labels = any(reading.kind in ("fraud", "good") for reading in statistic.readings)
        assert HistoryFeature(entities=("card",), statistic=name).uses_labels == reads_labels, name

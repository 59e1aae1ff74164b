import numpy as np
import pandas as pd
import pytest

from fraud_spark.features.label_slices import LabelSlices
from fraud_spark.features.preprocessing.target_encoder import TargetEncoder

DAY = 86_400_000_000


@pytest.fixture(scope="module")
def known():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"job": random.integers(40, size=1000).astype(str), "_fitting": True})
    frame["_id"], frame["_card"] = frame.index.astype(str), frame.job
    frame["_label"] = (random.random(1000) < 0.2).astype(int)
    frame["_time"] = pd.Timestamp(0, tz="UTC") + pd.to_timedelta(frame.index // 10, "D")
    return frame


def encoded(spark, known, wait_days):
    rows = spark.createDataFrame(known).coalesce(1)
    slices = LabelSlices.by_time(rows, len(known), wait_days * DAY, waits_for_outcome=False)
    rows = rows.withColumns(slices.columns(rows))
    found = TargetEncoder().fit(rows, 0).transform(rows).select("_id", "job__rate").toPandas()
    return found.set_index("_id").job__rate[known._id].to_numpy()


def test_a_row_sees_the_labels_that_had_arrived_when_its_period_began(spark, known):
    # Periods begin on days 10, 20 and so on, and a label takes 7 days.
    arrived = (known.index // 10 + 7).to_numpy() < (known.index // 100 * 10).to_numpy()[:, None]
    seen = arrived & (known.job.to_numpy() == known.job.to_numpy()[:, None])
    expected = (seen @ known._label + 2) / (seen.sum(axis=1) + 2 / known._label.mean())
    np.testing.assert_allclose(encoded(spark, known, 7), expected)


def test_where_labels_come_too_late_a_row_sees_none_of_its_own_entity(spark, known):
    np.testing.assert_allclose(encoded(spark, known, 90), known._label.mean())

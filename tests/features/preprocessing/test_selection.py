import numpy as np
import pytest

from fraud_spark.errors import FraudSparkError
from fraud_spark.features.preprocessing import selection
from fraud_spark.features.preprocessing.selection import Boruta, CorrelationFilter
from tests.features.preprocessing.pipelines import training


@pytest.fixture(scope="module")
def rows(spark):
    random = np.random.default_rng(0)
    strong, bent, noise = random.normal(size=(3, 3000))
    kind, shop = (random.integers(count, size=3000) for count in (3, 40))
    odds = 1.5 * strong + bent**2 + 1.5 * (kind == 1) - 3
    return training(
        spark,
        echo=strong + random.normal(0, 0.35, 3000),
        strong=strong,
        bent=np.where(noise > 1, np.nan, bent),
        noise=random.normal(size=3000),
        flat=np.ones(3000),
        kind=kind.astype(str).astype(object),
        shop=shop.astype(str).astype(object),
        _label=(random.logistic(size=3000) < odds).astype(int),
    )


def test_of_two_alike_columns_the_one_nearer_the_label_stays(rows):
    stage = CorrelationFilter().fit(rows, 0)
    assert stage.fitted_transform.rejected == {"echo": "strong"}
    assert set(rows.columns) - set(stage.transform(rows).columns) == {"echo"}


def test_boruta_confirms_what_bears_on_the_label_and_rejects_noise(rows):
    found = Boruta().fit(rows, 0).fitted_transform
    assert set(found.confirmed) == {"echo", "strong", "bent", "kind"}
    assert set(found.rejected) >= {"noise", "flat"}


def test_boruta_takes_fewer_rows_of_a_wide_table(rows, monkeypatch):
    labels = []

    class Watched(Boruta):
        def verdicts(self, matrix, label, seed, weight):
            labels.extend(label)
            return np.ones(matrix.shape[1])

    monkeypatch.setattr(selection, "BORUTA_CELLS_PER_CLASS", 7 * 200)
    assert len(Watched().fit(rows, 0).fitted_transform.confirmed) == 7
    assert np.bincount(labels) == pytest.approx([200, 200], rel=0.2)


def test_boruta_says_when_nothing_is_left(rows):
    with pytest.raises(FraudSparkError, match="no column that does better"):
        Boruta().fit(rows.drop("echo", "strong", "bent", "kind", "noise", "shop"), 0)

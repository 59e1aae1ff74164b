"""`promote: if_better` needs more than a lower number."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from fraud_spark.config.job import Config
from fraud_spark.workflows.stages.training.promotion import beats_champion


@pytest.fixture(scope="module")
def table():
    """`a` and `b` are equally noisy views of the risk, and `a` happens to have the lower loss."""
    random = np.random.default_rng(0)
    risk = 2 * random.normal(size=4000) - 3
    label = (random.logistic(size=4000) < risk).astype("int32")
    noisy = [expit(risk + 0.5 * random.normal(size=4000)) for _ in range(2)]
    a, b = sorted(noisy, key=lambda scores: log_loss(label, scores))
    weak = expit(risk + 3 * random.normal(size=4000))
    return pd.DataFrame({"_label": label, "a": a, "b": b, "weak": weak})


@pytest.mark.parametrize(
    ("new", "old", "measure", "promoted", "said"),
    [
        ("a", "b", "log_loss", False, "within chance"),
        ("a", "weak", "roc_auc", True, "beyond chance"),
        ("weak", "a", "log_loss", False, "beyond chance"),
    ],
)
def test_only_a_gain_beyond_chance_promotes(spark, table, new, old, measure, promoted, said):
    both = spark.createDataFrame(table).selectExpr("_label", f"{new} AS new", f"{old} AS old")
    better, evidence = beats_champion(both, Config.checked({"choose_by": measure}), "v1")
    assert better == promoted
    assert said in evidence

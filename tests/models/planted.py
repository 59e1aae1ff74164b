"""Rows in which the bad ones are both predictable and unusual, and a model of every kind."""

import numpy as np
import pandas as pd

from fraud_spark.models.learners.kinds import KINDS

NUMBERS, CATEGORIES = ["label", "echo", "gappy", "never"], ["kind"]
RULE = "label > 1.5"
SMALL = {
    "gradient_boosting": {"n_estimators": 5, "max_depth": 3, "learning_rate": 0.5},
    "random_forest": {"n_estimators": 40},
    "lightgbm": {"n_estimators": 60, "learning_rate": 0.1, "subsample": 1, "colsample_bytree": 1},
    "linear_svm": {"max_iter": 15},
    "rbf_svm": {"max_iter": 15, "n_components": 40},
    "mlp": {"max_iter": 15},
    "kmeans_distance": {"n_clusters": 2, "min_share": 0.2},
    "pca_error": {"components": 1},
    "autoencoder_error": {"hidden": [], "components": 1, "epochs": 60, "learning_rate": 0.02},
}
VOTERS = ["xgboost", "logistic_regression", "naive_bayes"]
MODELS = {kind: {"kind": kind, "params": SMALL.get(kind, {})} for kind in KINDS} | {
    "hard_vote": {"kind": "hard_vote", "members": VOTERS},
    "soft_vote": {"kind": "soft_vote", "members": VOTERS, "params": {"weights": [3, 2, 1]}},
    "vote_of_votes": {"kind": "soft_vote", "members": ["hard_vote", "own_rules"]},
    "own_rules": {"kind": "rules", "params": {"conditions": {"far": RULE}}},
    "spark_forest": {
        "kind": "random_forest",
        "params": {"engine": "spark", "n_estimators": 10, "max_depth": 5, "max_features": 0.7},
    },
    "dart": {"kind": "xgboost", "params": {"booster": "dart", "n_estimators": 20}},
    "gblinear": {"kind": "xgboost", "params": {"booster": "gblinear", "learning_rate": 0.5}},
    "lasso": {"kind": "logistic_regression", "params": {"l1_ratio": 1, "C": 0.02}},
    "with_detector": {"kind": "linear_discriminant", "detectors": ["regression_residual"]},
    "smote_pca": {"kind": "decision_tree", "steps": [{"kind": "smote"}, {"kind": "pca"}]},
    "weighted": {"kind": "xgboost", "steps": [{"kind": "class_weights"}]},
}


def planted(seed, size, levels):
    """The column `label` is an ordinary feature with an unlucky name. In good rows, `echo` and
    `gappy` follow it closely."""
    random = np.random.default_rng(seed)
    kind = random.choice(np.array(levels, object), size)
    bad = random.random(size) < np.where(kind == "[risky]", 0.12, 0.03)
    factor, noise = random.normal(size=size), random.normal(0, 0.6, (3, size))
    columns = {"label": factor + noise[0] + 2.5 * bad, "echo": factor + noise[1] - bad}
    rows = pd.DataFrame(columns | {"gappy": factor + noise[2], "never": np.nan, "kind": kind})
    rows.loc[::7, "gappy"] = np.nan
    return rows.assign(_label=bad.astype(int), _id=rows.index.astype(str))

"""Each kind beside its counterpart in scikit-learn or LightGBM, on the same prepared rows."""

import lightgbm
import numpy as np
import pytest
from sklearn import cluster, decomposition, ensemble, linear_model, svm, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer

from fraud_spark.inference.predictors.base import compress_log_odds
from fraud_spark.models.learners.supervised.lightgbm import read_trees
from fraud_spark.models.trees.xgboost_format import as_booster

AUC_TOLERANCE = 0.02
MARGIN_TOLERANCE = 0.01
FOREST = {"max_depth": 10, "min_samples_leaf": 5, "random_state": 0}
FILL = FunctionTransformer(np.nan_to_num)
SUPERVISED = {
    "xgboost": make_pipeline(
        FILL, ensemble.HistGradientBoostingClassifier(max_depth=4, learning_rate=0.05)
    ),
    "lightgbm": lightgbm.LGBMClassifier(
        n_estimators=60, num_leaves=15, min_child_samples=50, reg_lambda=5, n_jobs=1, verbose=-1
    ),
    "random_forest": ensemble.RandomForestClassifier(40, max_features=0.25, **FOREST),
    "spark_forest": ensemble.RandomForestClassifier(
        10, max_depth=5, max_features=0.7, random_state=0
    ),
    "bagging": ensemble.RandomForestClassifier(25, max_features=None, **FOREST),
    "decision_tree": tree.DecisionTreeClassifier(max_depth=6, min_samples_leaf=20, random_state=0),
    "gradient_boosting": ensemble.GradientBoostingRegressor(
        n_estimators=5, learning_rate=0.5, min_samples_leaf=20, max_features=0.5, random_state=0
    ),
    "adaboost": make_pipeline(FILL, ensemble.AdaBoostClassifier(n_estimators=100, random_state=0)),
    "linear_svm": svm.LinearSVC(
        loss="hinge", class_weight="balanced", max_iter=20_000, random_state=0
    ),
    "rbf_svm": svm.SVC(class_weight="balanced"),
    "mlp": MLPClassifier(16, "logistic", solver="lbfgs", max_iter=15, random_state=0),
    "bayesian_network": make_pipeline(FILL, KBinsDiscretizer(8, encode="ordinal"), CategoricalNB()),
}


def residual(known, rows):
    return np.abs(
        rows[:, 0] - linear_model.Ridge(1e-3).fit(known[:, 1:], known[:, 0]).predict(rows[:, 1:])
    )


def projected(known, rows):
    pca = decomposition.PCA(1).fit(known)
    return ((pca.inverse_transform(pca.transform(rows)) - rows) ** 2).sum(axis=1)


def rebuilt(known, rows):
    network = MLPRegressor(
        hidden_layer_sizes=1, activation="identity", solver="lbfgs", random_state=0
    )
    return ((network.fit(known, known).predict(rows) - rows) ** 2).sum(axis=1)


UNSUPERVISED = {
    "isolation_forest": lambda known, rows: (
        -ensemble.IsolationForest(n_estimators=200, random_state=0).fit(known).score_samples(rows)
    ),
    "kmeans_distance": lambda known, rows: (
        cluster.KMeans(2, random_state=0).fit(known).transform(rows).min(axis=1)
    ),
    "regression_residual": residual,
    "pca_error": projected,
    "autoencoder_error": rebuilt,
}
pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")


@pytest.fixture
def sides(entries, bench, new):
    """The training matrix and labels, the new matrix, and our margins for it."""

    def sides(name):
        pipeline, known = entries[name].pipeline, bench.known.query("_fold == -1")
        matrices = (pipeline.transform(bench.batch(own)).matrix(float) for own in (known, new[3:]))
        margins = pipeline.model_copy(update={"calibration": None}).load()(bench.batch(new[3:]))
        return next(matrices), known._label, next(matrices), margins

    return sides


@pytest.mark.parametrize("name", [*SUPERVISED, *UNSUPERVISED])
def test_ranks_as_well_as_its_counterpart(sides, new, name):
    known, label, rows, ours = sides(name)
    if name in UNSUPERVISED:
        theirs = UNSUPERVISED[name](known, rows)
    elif hasattr(model := SUPERVISED[name].fit(known, label), "predict_proba"):
        theirs = model.predict_proba(rows)[:, 1]
    else:
        theirs = getattr(model, "decision_function", model.predict)(rows)
    found, expected = (roc_auc_score(new._label[3:], own) for own in (ours, theirs))
    # scikit-learn's nearest to a Bayesian network has no links, and is only a floor.
    assert found > expected if name == "bayesian_network" else abs(found - expected) < AUC_TOLERANCE


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("logistic_regression", linear_model.LogisticRegression(C=0.05, tol=1e-8)),
        (
            "lasso",
            linear_model.LogisticRegression(
                C=0.02, l1_ratio=1, solver="saga", tol=1e-8, max_iter=5000
            ),
        ),
        ("linear_discriminant", LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-4)),
        ("naive_bayes", GaussianNB(var_smoothing=0.01)),
    ],
)
def test_a_model_with_one_best_fit_gives_scikit_learns_log_odds(sides, name, model):
    known, label, rows, ours = sides(name)
    if name == "naive_bayes":
        model.set_params(var_smoothing=0.01 / known.var(axis=0).max())
        theirs = np.diff(model.fit(known, label).predict_joint_log_proba(rows))[:, 0]
    else:
        theirs = model.fit(known, label).decision_function(rows)
    theirs = compress_log_odds(theirs) if name in ("naive_bayes", "linear_discriminant") else theirs
    assert np.median(np.abs(ours - theirs)) < MARGIN_TOLERANCE


def test_lightgbms_trees_predict_the_same_once_rewritten(sides):
    known, label, rows, _ = sides("lightgbm")
    rows[::9, 0] = np.nan  # A column that had no missing values in training.
    model = SUPERVISED["lightgbm"].fit(known.astype("float32"), label).booster_
    rewritten = as_booster(read_trees(model.model_to_string()), known.shape[1])
    expected = model.predict(rows.astype("float32"), raw_score=True)
    np.testing.assert_allclose(rewritten.inplace_predict(rows), expected, atol=1e-5)


def test_a_bayesian_network_links_the_columns_that_depend_on_each_other(entries):
    found = entries["bayesian_network"].pipeline.predictor
    links = {
        frozenset((found.columns[p], c)) for p, c in zip(found.parents, found.columns, strict=True)
    }
    assert len(links & {frozenset(pair) for pair in ((0, 1), (0, 2), (1, 2))}) == 2

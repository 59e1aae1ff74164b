"""The kinds of model."""

from fraud_spark.models.ensembles.voting import HardVote, SoftVote, Vote
from fraud_spark.models.learners.anomaly.autoencoder_error import AutoencoderError
from fraud_spark.models.learners.anomaly.isolation_forest import IsolationForest
from fraud_spark.models.learners.anomaly.kmeans_distance import KMeansDistance
from fraud_spark.models.learners.anomaly.pca_error import PcaError
from fraud_spark.models.learners.anomaly.regression_residual import RegressionResidual
from fraud_spark.models.learners.base import Learner, ModelKind
from fraud_spark.models.learners.supervised.adaboost import AdaBoost
from fraud_spark.models.learners.supervised.bagging import Bagging
from fraud_spark.models.learners.supervised.bayesian_network import BayesianNetwork
from fraud_spark.models.learners.supervised.decision_tree import DecisionTree
from fraud_spark.models.learners.supervised.gradient_boosting import GradientBoosting
from fraud_spark.models.learners.supervised.lightgbm import LightGBM
from fraud_spark.models.learners.supervised.linear_discriminant import LinearDiscriminant
from fraud_spark.models.learners.supervised.linear_svm import LinearSvm
from fraud_spark.models.learners.supervised.logistic_regression import LogisticRegression
from fraud_spark.models.learners.supervised.mlp import Mlp
from fraud_spark.models.learners.supervised.naive_bayes import NaiveBayes
from fraud_spark.models.learners.supervised.random_forest import RandomForest
from fraud_spark.models.learners.supervised.rbf_svm import RbfSvm
from fraud_spark.models.learners.supervised.rules import Rules
from fraud_spark.models.learners.supervised.xgboost import XGBoost

LEARNERS: dict[str, type[Learner]] = {
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "random_forest": RandomForest,
    "gradient_boosting": GradientBoosting,
    "decision_tree": DecisionTree,
    "bagging": Bagging,
    "adaboost": AdaBoost,
    "logistic_regression": LogisticRegression,
    "linear_discriminant": LinearDiscriminant,
    "linear_svm": LinearSvm,
    "rbf_svm": RbfSvm,
    "naive_bayes": NaiveBayes,
    "bayesian_network": BayesianNetwork,
    "mlp": Mlp,
    "rules": Rules,
    "isolation_forest": IsolationForest,
    "kmeans_distance": KMeansDistance,
    "regression_residual": RegressionResidual,
    "pca_error": PcaError,
    "autoencoder_error": AutoencoderError,
}
VOTES: dict[str, type[Vote]] = {"hard_vote": HardVote, "soft_vote": SoftVote}
KINDS: dict[str, type[ModelKind]] = {**LEARNERS, **VOTES}

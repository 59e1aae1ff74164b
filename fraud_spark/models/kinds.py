"""The kinds of model."""

from typing import Annotated

from pydantic import Field

from fraud_spark.models.adaboost import AdaBoost
from fraud_spark.models.base import Kind
from fraud_spark.models.bayesian_network import BayesianNetwork, Tables
from fraud_spark.models.boosting import XGBoost
from fraud_spark.models.detectors import (
    AutoencoderError,
    Bottleneck,
    Centres,
    KMeansDistance,
    PcaError,
    Projection,
    RegressionResidual,
    Residual,
)
from fraud_spark.models.forest import Bagging, DecisionTree, RandomForest
from fraud_spark.models.gradient_boosting import GradientBoosting
from fraud_spark.models.isolation_forest import IsolationForest
from fraud_spark.models.lightgbm import LightGBM
from fraud_spark.models.linear import Linear, LinearDiscriminant, LinearSvm, LogisticRegression
from fraud_spark.models.mlp import Layers, Mlp
from fraud_spark.models.naive_bayes import Gaussians, NaiveBayes
from fraud_spark.models.rbf_svm import Landmarks, RbfSvm
from fraud_spark.models.rules import RuleBook, Rules
from fraud_spark.models.trees import Trees
from fraud_spark.models.votes import Ballot, HardVote, SoftVote

KINDS: dict[str, type[Kind]] = {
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
    "hard_vote": HardVote,
    "soft_vote": SoftVote,
    "isolation_forest": IsolationForest,
    "kmeans_distance": KMeansDistance,
    "regression_residual": RegressionResidual,
    "pca_error": PcaError,
    "autoencoder_error": AutoencoderError,
}
AnyPredictor = Annotated[
    Trees
    | Linear
    | Landmarks
    | Gaussians
    | Tables
    | Layers
    | RuleBook
    | Ballot
    | Centres
    | Residual
    | Projection
    | Bottleneck,
    Field(discriminator="kind"),
]

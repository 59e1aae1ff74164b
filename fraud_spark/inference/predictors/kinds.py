"""The fitted models that a bundle can hold."""

from typing import Annotated

from pydantic import Field

from fraud_spark.inference.predictors.anomaly import (
    AutoencoderErrorModel,
    KMeansModel,
    PcaErrorModel,
    ResidualModel,
)
from fraud_spark.inference.predictors.bayes import BayesianNetworkModel, NaiveBayesModel
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.inference.predictors.mlp import MlpModel
from fraud_spark.inference.predictors.rbf_svm import RbfSvmModel
from fraud_spark.inference.predictors.rules import RulesModel
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.inference.predictors.voting import BlendModel, VotingModel

AnyPredictor = Annotated[
    TreeModel
    | LinearModel
    | RbfSvmModel
    | NaiveBayesModel
    | BayesianNetworkModel
    | MlpModel
    | RulesModel
    | VotingModel
    | BlendModel
    | KMeansModel
    | ResidualModel
    | PcaErrorModel
    | AutoencoderErrorModel,
    Field(discriminator="kind"),
]

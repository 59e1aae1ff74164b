"""Spark ML's Gaussian naive Bayes."""

from pydantic import Field
from pyspark.ml import classification

from fraud_spark.inference.predictors.bayes import NaiveBayesModel
from fraud_spark.models.learners.base import DenseLearner, TrainingSet


class NaiveBayes(DenseLearner):
    var_smoothing: float = Field(0.01, ge=0)
    """Added to each variance. A level that no bad row has would otherwise outvote all the rest."""

    def fit(self, training: TrainingSet) -> NaiveBayesModel:
        bayes = classification.NaiveBayes(**training.columns, modelType="gaussian")
        model = bayes.fit(training.vectors)
        return NaiveBayesModel(
            prior=model.pi[1] - model.pi[0],
            means=model.theta.toArray().tolist(),
            variances=(model.sigma.toArray() + self.var_smoothing).tolist(),
        )

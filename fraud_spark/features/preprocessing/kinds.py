"""The preprocessing steps, and the order in which a model's steps run."""

from collections.abc import Sequence
from itertools import pairwise

from fraud_spark.errors import BadInput
from fraud_spark.features.preprocessing.autoencoder import Autoencoder, ConvAutoencoder
from fraud_spark.features.preprocessing.base import Step
from fraud_spark.features.preprocessing.imputer import Imputer
from fraud_spark.features.preprocessing.lda import Lda
from fraud_spark.features.preprocessing.multivariate_imputers import (
    KnnImputer,
    PmmImputer,
    RegressionImputer,
)
from fraud_spark.features.preprocessing.one_hot import OneHot
from fraud_spark.features.preprocessing.outliers import SvmOutliers, ZscoreOutliers
from fraud_spark.features.preprocessing.pca import Pca
from fraud_spark.features.preprocessing.resampling import ClassWeights, Oversample, Undersample
from fraud_spark.features.preprocessing.scaler import Scaler
from fraud_spark.features.preprocessing.selection import Boruta, CorrelationFilter
from fraud_spark.features.preprocessing.smote import Smote
from fraud_spark.features.preprocessing.target_encoder import TargetEncoder

STEPS: dict[str, type[Step]] = {
    "impute": Imputer,
    "knn_impute": KnnImputer,
    "regression_impute": RegressionImputer,
    "pmm_impute": PmmImputer,
    "one_hot": OneHot,
    "target_encode": TargetEncoder,
    "scale": Scaler,
    "zscore_outliers": ZscoreOutliers,
    "svm_outliers": SvmOutliers,
    "correlation_filter": CorrelationFilter,
    "boruta": Boruta,
    "pca": Pca,
    "lda": Lda,
    "autoencoder": Autoencoder,
    "conv_autoencoder": ConvAutoencoder,
    "smote": Smote,
    "undersample": Undersample,
    "oversample": Oversample,
    "class_weights": ClassWeights,
}

FOR_TREES = (TargetEncoder(),)
DENSE = (Imputer(), OneHot(), Scaler())


def order_steps(defaults: Sequence[Step], given: Sequence[Step], where: str) -> tuple[Step, ...]:
    """Steps on the inputs come first, and then the defaults. A given step replaces the default in
    its slot, and the others follow in the order given."""
    slots = [step.slot for step in given]
    if twice := next((slot for slot in slots if slots.count(slot) > 1), None):
        raise BadInput(f"{where} has two {twice} steps. Keep one of them.")
    if any(step.needs_dense for step in given) and not any(step.needs_dense for step in defaults):
        defaults = DENSE
    added = [step for step in given if step.slot not in {default.slot for default in DENSE}]
    for before, step in pairwise(added):
        if step.on_inputs and not before.on_inputs:
            raise BadInput(
                f"{where}: {step.slot} works on the columns as they are read, so it cannot follow "
                f"{before.slot}. List it first."
            )
    first = [step for step in given if step.on_inputs]
    return tuple({step.slot: step for step in (*first, *defaults, *given)}.values())

"""The preparation steps, and the order in which a model's steps run."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from fraud_spark.errors import BadInput
from fraud_spark.features.steps.autoencoders import Autoencoder, Code, ConvAutoencoder
from fraud_spark.features.steps.base import Recount, Step
from fraud_spark.features.steps.equations import Equations, PmmImpute, RegressionImpute
from fraud_spark.features.steps.impute import Fills, Impute
from fraud_spark.features.steps.knn_impute import Donors, KnnImpute
from fraud_spark.features.steps.lda import Direction, Lda
from fraud_spark.features.steps.one_hot import Levels, OneHot
from fraud_spark.features.steps.outliers import Limits, SvmOutliers, ZscoreOutliers
from fraud_spark.features.steps.pca import Components, Pca
from fraud_spark.features.steps.resampling import ClassWeights, Oversample, Undersample
from fraud_spark.features.steps.scale import Scale, Scales
from fraud_spark.features.steps.selection import Boruta, CorrelationFilter, Selection
from fraud_spark.features.steps.smote import Smote
from fraud_spark.features.steps.target_encode import Rates, TargetEncode

STEPS: dict[str, type[Step]] = {
    "impute": Impute,
    "knn_impute": KnnImpute,
    "regression_impute": RegressionImpute,
    "pmm_impute": PmmImpute,
    "one_hot": OneHot,
    "target_encode": TargetEncode,
    "scale": Scale,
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
AnyKernel = Annotated[
    Fills
    | Donors
    | Equations
    | Levels
    | Rates
    | Scales
    | Limits
    | Selection
    | Components
    | Direction
    | Code
    | Recount,
    Field(discriminator="kind"),
]

FOR_TREES = (TargetEncode(),)
DENSE = (Impute(), OneHot(), Scale())


def preparation(defaults: Sequence[Step], given: Sequence[Step], where: str) -> tuple[Step, ...]:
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

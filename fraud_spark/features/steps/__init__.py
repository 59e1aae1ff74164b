"""The preparation steps, and how a model's list of them becomes a pyspark.ml Pipeline."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from pyspark.ml import Pipeline

from fraud_spark.errors import BadInput
from fraud_spark.features.steps.base import Stage, Step
from fraud_spark.features.steps.impute import Fills, Impute
from fraud_spark.features.steps.one_hot import Levels, OneHot
from fraud_spark.features.steps.pca import Components, Pca
from fraud_spark.features.steps.scale import Scale, Scales
from fraud_spark.features.steps.target_encode import Rates, TargetEncode

STEPS: dict[str, type[Step]] = {
    "impute": Impute,
    "one_hot": OneHot,
    "target_encode": TargetEncode,
    "scale": Scale,
    "pca": Pca,
}
AnyKernel = Annotated[Fills | Levels | Rates | Scales | Components, Field(discriminator="kind")]

FOR_TREES = (TargetEncode(),)
DENSE = (Impute(), OneHot(), Scale())


def preparation(defaults: Sequence[Step], given: Sequence[Step], where: str) -> tuple[Step, ...]:
    """A given step replaces the default in its slot. The others follow, in the order given."""
    slots = [step.slot for step in given]
    if twice := next((slot for slot in slots if slots.count(slot) > 1), None):
        raise BadInput(f"{where} has two steps that {twice}. Keep one of them.")
    base = DENSE if any(step.needs_dense for step in given) else defaults
    return tuple({step.slot: step for step in (*base, *given)}.values())


def pipeline(steps: Sequence[Step]) -> Pipeline:
    return Pipeline(stages=[Stage(step) for step in steps])

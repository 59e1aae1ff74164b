"""The fitted transforms that a bundle can hold."""

from typing import Annotated

from pydantic import Field

from fraud_spark.inference.transforms.base import ResamplingNote
from fraud_spark.inference.transforms.encoding import OneHotEncoderModel, TargetEncoderModel
from fraud_spark.inference.transforms.imputation import (
    ImputerModel,
    IterativeImputerModel,
    KnnImputerModel,
)
from fraud_spark.inference.transforms.reduction import (
    EncoderModel,
    LdaModel,
    PcaModel,
    SelectorModel,
)
from fraud_spark.inference.transforms.scaling import ClipperModel, ScalerModel

AnyTransform = Annotated[
    ImputerModel
    | KnnImputerModel
    | IterativeImputerModel
    | OneHotEncoderModel
    | TargetEncoderModel
    | ScalerModel
    | ClipperModel
    | SelectorModel
    | PcaModel
    | LdaModel
    | EncoderModel
    | ResamplingNote,
    Field(discriminator="kind"),
]

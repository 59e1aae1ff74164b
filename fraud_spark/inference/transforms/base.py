"""What every fitted transform provides."""

from abc import abstractmethod
from typing import Literal

from pydantic import BaseModel, ConfigDict

from fraud_spark.inference.transforms.batch import FeatureBatch


class FittedTransform(BaseModel):
    """What a step learned, as plain values. This is what a bundle stores and scoring runs."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @abstractmethod
    def apply(self, batch: FeatureBatch) -> FeatureBatch: ...


class ResamplingNote(FittedTransform):
    """A record of what a step did to the training rows. Rows to be scored pass untouched."""

    kind: Literal["recount"] = "recount"
    done: str

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        return batch

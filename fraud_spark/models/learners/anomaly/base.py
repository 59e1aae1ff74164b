"""What the anomaly detectors have in common."""

from collections.abc import Sequence
from typing import ClassVar

from fraud_spark.features.preprocessing.base import Step
from fraud_spark.features.preprocessing.imputer import Imputer
from fraud_spark.features.preprocessing.one_hot import OneHot
from fraud_spark.features.preprocessing.scaler import Scaler
from fraud_spark.models.learners.base import Learner


class AnomalyDetector(Learner):
    takes_weights: ClassVar[bool] = False

    @property
    def needs_labels(self) -> bool:
        return False

    def default_steps(self) -> Sequence[Step]:
        # What is far out is what these look for, so it is hardly clipped. A flag for gaps would
        # make every row with a rare gap the oddest.
        return Imputer(flags=False), OneHot(), Scaler(clip=50)

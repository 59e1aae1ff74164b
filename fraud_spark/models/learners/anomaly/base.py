"""What the anomaly detectors have in common."""

from collections.abc import Sequence

from fraud_spark.features.preprocessing.base import Step
from fraud_spark.features.preprocessing.imputer import Imputer
from fraud_spark.features.preprocessing.one_hot import OneHot
from fraud_spark.features.preprocessing.scaler import Scaler
from fraud_spark.models.learners.base import Learner


class AnomalyDetector(Learner):
    takes = frozenset({"steps", "search"})
    takes_weights = False
    is_detector = True

    def default_steps(self) -> Sequence[Step]:
        # What is far out is what these look for, so it is hardly clipped. A missing indicator
        # would make every row that lacks a rarely missing value the oddest.
        return Imputer(flags=False), OneHot(), Scaler(clip=50)

"""The one object that scores: a bundle and a batch of features to scores, reasons and warnings."""

import numpy as np
import pyarrow as pa

from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.reasons import Explainer
from fraud_spark.inference.row_warnings import RowWarnings
from fraud_spark.inference.wording import row_inputs, wordings
from fraud_spark.names import ALERT, REASONS, SCORE, WARNINGS


class Scorer:
    """Loads the model once, so make one for each task or process.

    A batch has each of `bundle.pipeline.columns`, in any order: numbers as float32, categories as
    strings, and null where a value is missing.
    """

    def __init__(self, bundle: Bundle) -> None:
        self._threshold = bundle.alert_threshold
        self._predict = bundle.pipeline.load()
        typical, phrases = bundle.profile.typical(), wordings(bundle)
        self._reasons = Explainer(bundle.pipeline, typical, phrases, self._threshold).load()
        self._warnings = RowWarnings(bundle.limits, bundle.profile, row_inputs(bundle)).load()

    def predict(self, features: pa.RecordBatch) -> np.ndarray:
        return self._predict(features)

    def score(self, features: pa.RecordBatch) -> dict[str, pa.Array]:
        scores = self.predict(features)
        return {
            SCORE: pa.array(scores, pa.float64()),
            ALERT: pa.array(scores >= self._threshold),
            REASONS: self._reasons(features, scores),
            WARNINGS: self._warnings(features),
        }

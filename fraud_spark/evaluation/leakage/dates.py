"""Whether a date column was known when its row took place.

Nobody asked for the time since it as a feature, so one that fails is left out and stops nothing.
"""

import numpy as np
import pyarrow as pa

from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.evaluation.leakage.findings import is_leak, skill
from fraud_spark.evaluation.leakage.levels import SampleLabels, number_levels
from fraud_spark.evaluation.leakage.pure_regions import pure_regions
from fraud_spark.evaluation.leakage.univariate import missing_precision, precision

LATER = "a date that can be later than its row; columns.allow lets it in"
TELLING = "a date that gives the label away; columns.allow lets it in"
_MISDATED = 0.005
"""The share of either class's dates that may be later by mistake."""
_SUSPECT_SKILL = 0.5


def date_leak(
    days_since: pa.Array, label: np.ndarray, size: ClassCounts, limit: float, seed: int
) -> str | None:
    """Why the date is left out, from a sample of each class of `size` rows."""
    days = days_since.to_numpy(zero_copy_only=False)
    for values in (days[label == 0], days[label == 1]):
        if np.sum(values < 0) > _MISDATED * np.sum(~np.isnan(values)):
            return LATER
    classes = {"bad": size.bad, "good": size.rows - size.bad}
    labels = SampleLabels.of(label, **classes, seed=seed)
    levels = number_levels(pa.chunked_array([days_since]), labels)
    regions = pure_regions("", levels, labels.weights)
    is_telling = (
        is_leak(precision(levels, labels.weights), **classes, limit=limit)
        or skill(missing_precision(levels, labels.weights), size.bad / size.rows) > _SUSPECT_SKILL
        or any(region.where.endswith("missing") for region in regions)
    )
    return TELLING if is_telling else None

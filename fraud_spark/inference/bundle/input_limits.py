"""What held for all the training rows, so that a later row can be called unusual."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

_SPANS_BEYOND = 10


class InputLimits(BaseModel, frozen=True):
    never_missing: list[str]
    ranges: dict[str, tuple[float, float]]
    """Far wider than the values were, so that growth and heavy tails stay inside."""

    @classmethod
    def of(
        cls, sample: pa.RecordBatch, numbers: Sequence[str], never_missing: Collection[str]
    ) -> "InputLimits":
        ranges = {}
        for name in numbers:
            values = sample[name].drop_null().to_numpy().astype(float)
            if len(values) and (margin := _SPANS_BEYOND * np.ptp(values)):
                ranges[name] = values.min() - margin, values.max() + margin
        return cls(never_missing=list(never_missing), ranges=ranges)

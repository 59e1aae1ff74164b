"""Says of a row that it is unlike any that the model was trained on. No warning quotes a value."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fraud_spark.inference.bundle.input_limits import InputLimits
from fraud_spark.inference.bundle.training_profile import TrainingProfile

SHORT_HISTORY = "there is less history than for any training row"
_FEW_LEVELS, _RARELY = 50, 0.001

Test = Callable[[pa.RecordBatch], np.ndarray]


@dataclass(frozen=True)
class RowWarnings:
    limits: InputLimits
    profile: TrainingProfile
    titles: Mapping[str, str]
    """Of the model inputs that come from the row itself. The others are its history."""

    def load(self) -> Callable[[pa.RecordBatch], pa.Array]:
        """From rows to a list of warnings for each, or null where there is none."""
        texts, tests = zip(*self._checks(), strict=True)

        def warnings(rows: pa.RecordBatch) -> pa.Array:
            failed = np.array([test(rows) for test in tests])
            if not failed.any():
                return pa.nulls(len(rows), pa.list_(pa.string()))
            counts = failed.sum(axis=0)
            return pa.ListArray.from_arrays(
                np.r_[0, counts.cumsum()].astype(np.int32),
                pa.array(texts).take(np.nonzero(failed.T)[1]),
                mask=pa.array(counts == 0),
            )

        return warnings

    def _checks(self) -> Iterator[tuple[str, Test]]:
        complete = self.limits.never_missing
        for name, title in self.titles.items():
            if name in complete:
                yield f"{title} is missing, and never was in training", _is_missing([name])
            if name in self.limits.ranges:
                yield f"{title} is far outside its range in training", self._is_outside(name)
            levels = self.profile.categories.get(name)
            if levels and 0 < len(levels.levels) <= _FEW_LEVELS and levels.shares[-2] < _RARELY:
                yield f"{title} has a value that is new since training", self._is_unseen(name)
        yield SHORT_HISTORY, _is_missing([name for name in complete if name not in self.titles])

    def _is_outside(self, name: str) -> Test:
        low, high = self.limits.ranges[name]

        def test(rows: pa.RecordBatch) -> np.ndarray:
            values = rows[name].to_numpy(zero_copy_only=False)
            return (values < np.float64(low)) | (values > np.float64(high))

        return test

    def _is_unseen(self, name: str) -> Test:
        known = self.profile.categories[name]
        return lambda rows: known.bins(rows[name]) == len(known.levels)


def _is_missing(names: Sequence[str]) -> Test:
    def test(rows: pa.RecordBatch) -> np.ndarray:
        missing = np.zeros(len(rows), bool)
        for column in (rows[name] for name in names if rows[name].null_count):
            missing |= column.is_null().to_numpy(zero_copy_only=False)
        return missing

    return test

"""The columns that raised a score most, with their values, in words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fraud_spark.inference.contributions import Typical, contributions, with_typical_codes
from fraud_spark.inference.pipeline import PipelineModel

TOP = 3
MIN_SHARE = 0.05
_LONGEST_VALUE = 60


@dataclass(frozen=True)
class Wording:
    """A reason reads `before`, the value, `after`; or `missing` where there is no value."""

    before: str
    after: str
    missing: str
    factor: float = 1
    codes: Sequence[str] = ()
    """The names of the values 1, 2, 3 and so on."""


@dataclass(frozen=True)
class Explainer:
    pipeline: PipelineModel
    typical: Typical
    wordings: Mapping[str, Wording]
    threshold: float

    def load(self) -> Callable[[pa.RecordBatch, np.ndarray], pa.Array]:
        """From rows and their scores to a list of reasons for each alert, and null for the rest."""
        # A code feature is a reason in its own words.
        pipeline, typical = self.pipeline, with_typical_codes(self.pipeline, self.typical)
        inner = replace(self, pipeline=pipeline.after_codes())
        added_by = contributions(inner.pipeline, typical)

        def reasons(rows: pa.RecordBatch, scores: np.ndarray) -> pa.Array:
            alert = scores >= self.threshold
            if not alert.any():
                return pa.nulls(len(alert), pa.list_(pa.string()))
            alerts = pipeline.with_codes(rows.filter(alert))
            lists = inner._format_reasons(alerts, added_by(alerts))
            return lists.take(pa.array(alert.cumsum() - 1, mask=~alert))

        return reasons

    def _format_reasons(self, rows: pa.RecordBatch, added: np.ndarray) -> pa.Array:
        """A column that hardly raises the score is no reason, but an alert always has its first."""
        top = np.argsort(-added, axis=1, kind="stable")[:, :TOP]
        sizes = np.take_along_axis(added, top, axis=1)
        raises = sizes > np.maximum(MIN_SHARE * sizes[:, :1], 0)
        raises[:, 0] = True
        row, column = np.nonzero(raises)[0], top[raises]
        before, after, missing = (texts.take(column) for texts in self._phrases)
        values = self._format_values(rows, row, column)
        texts = pc.binary_join_element_wise(before, values, after, "")
        ends = np.r_[0, raises.sum(axis=1).cumsum()].astype(np.int32)
        return pa.ListArray.from_arrays(ends, pc.coalesce(texts, missing))

    def _format_values(self, rows: pa.RecordBatch, row: np.ndarray, column: np.ndarray) -> pa.Array:
        """The value in each of these cells. All the numbers are formatted in one go."""
        numbers, roughly = np.full(len(row), np.nan), np.zeros(len(row), bool)
        words, positions = [pa.nulls(1, pa.string())], np.zeros(len(row), int)
        for number in np.unique(column):
            name, here = self.pipeline.columns[number], column == number
            values, wording = rows[name], self.wordings[name]
            if pa.types.is_string(values.type):
                named = pc.utf8_slice_codeunits(values.take(row[here]), 0, _LONGEST_VALUE)
            else:
                picked = values.to_numpy(zero_copy_only=False)[row[here]].astype(float)
                numbers[here], roughly[here] = picked * wording.factor, wording.after != ""
                if not wording.codes:
                    continue
                codes = pa.array(np.arange(len(wording.codes)) + 1.0)
                named = pa.array(list(wording.codes)).take(pc.index_in(picked, codes))
            positions[here] = sum(map(len, words)) + np.arange(len(named))
            words.append(named)
        texts = pa.concat_arrays(words).take(positions)
        return pc.coalesce(texts, _format_numbers(numbers, roughly))

    @cached_property
    def _phrases(self) -> list[pa.Array]:
        wordings = [self.wordings[name] for name in self.pipeline.columns]
        parts = ("before", "after", "missing")
        return [pa.array([getattr(wording, part) for wording in wordings]) for part in parts]


def _format_numbers(values: np.ndarray, roughly: np.ndarray) -> pa.Array:
    """To the cent, or to one place for a ratio, and to two digits for what is smaller."""
    with np.errstate(divide="ignore"):
        places = np.clip(np.nan_to_num(1 - np.floor(np.log10(np.abs(values)))), 2 - roughly, 12)
    rounded = np.round(values * 10**places) / 10**places
    return pa.array(rounded + 0.0, from_pandas=True).cast(pa.string())

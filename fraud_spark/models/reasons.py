"""The columns that raised a score most, with their values, in words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fraud_spark.models.contributions import Typical, contributions
from fraud_spark.models.scorer import Scorer

TOP = 3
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
    scorer: Scorer
    typical: Typical
    wordings: Mapping[str, Wording]
    threshold: float

    def load(self) -> Callable[[pa.RecordBatch, np.ndarray], pa.Array]:
        """From rows and their scores to a list of reasons for each alert, and null for the rest."""
        added_by = contributions(self.scorer, self.typical)

        def reasons(rows: pa.RecordBatch, scores: np.ndarray) -> pa.Array:
            alert = scores >= self.threshold
            if not alert.any():
                return pa.nulls(len(alert), pa.list_(pa.string()))
            alerts = rows.filter(alert)
            lists = self._worded(alerts, added_by(alerts))
            return lists.take(pa.array(alert.cumsum() - 1, mask=~alert))

        return reasons

    def _worded(self, rows: pa.RecordBatch, added: np.ndarray) -> pa.Array:
        """A column that lowers the score is no reason, but an alert always has its first."""
        top = np.argsort(-added, axis=1, kind="stable")[:, :TOP]
        raises = np.take_along_axis(added, top, axis=1) > 0
        raises[:, 0] = True
        row, column = np.nonzero(raises)[0], top[raises]
        texts = [
            _text(rows[name].take(row[column == number]), self.wordings[name])
            for number in np.unique(column)
            for name in [self.scorer.columns[number]]
        ]
        in_row_order = pa.concat_arrays(texts).take(np.argsort(np.argsort(column, kind="stable")))
        return pa.ListArray.from_arrays(
            np.r_[0, raises.sum(axis=1).cumsum()].astype(np.int32), in_row_order
        )


def _text(values: pa.Array, wording: Wording) -> pa.Array:
    if pa.types.is_string(values.type):
        shown = pc.utf8_slice_codeunits(values, 0, _LONGEST_VALUE)
    else:
        shown = _readable(
            values.to_numpy(zero_copy_only=False).astype(float) * wording.factor,
            wording.after != "",
        )
    if wording.codes:
        numbers = pa.array(np.arange(len(wording.codes)) + 1, values.type)
        shown = pc.coalesce(pa.array(list(wording.codes)).take(pc.index_in(values, numbers)), shown)
    return pc.binary_join_element_wise(wording.before, shown, wording.after, "").fill_null(
        wording.missing
    )


def _readable(values: np.ndarray, roughly: bool) -> pa.Array:
    """To the cent, or to one place for a ratio, and to two digits for what is smaller."""
    with np.errstate(divide="ignore"):
        places = np.clip(
            np.nan_to_num(1 - np.floor(np.log10(np.abs(values)))), 1 if roughly else 2, 12
        )
    rounded = np.round(values * 10**places) / 10**places
    return pa.array(rounded + 0.0, from_pandas=True).cast(pa.string())

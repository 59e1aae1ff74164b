"""Whether a model differs from the champion by more than chance, on the very same rows.

Ranking measures are bootstrapped over the rows counted by class and by both models' score bins,
so a replicate reweighs each row for both models at once. Log loss is a mean over rows, so its
difference has a standard error that needs no bootstrap.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import erfc, sqrt

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.evaluation.metrics.counts import Floats
from fraud_spark.evaluation.metrics.curve import Curve
from fraud_spark.evaluation.metrics.intervals import REPLICATES, TAILS, ranking_metrics
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.summary import log_loss
from fraud_spark.names import LABEL, PART, WEIGHT

COMPARED = ("roc_auc", "average_precision", "log_loss")
SIGNIFICANCE = 0.05
_CELL = ["part", "model", "label", "own", "champion"]
_SUMS = ["weight", "square", "gap", "gap_square"]
_SCHEMA = "part string, " + ", ".join(
    [*(f"{name} long" for name in _CELL[1:]), *(f"{name} double" for name in _SUMS)]
)
_STEPS = 16
_Z = 1.959964


def bin_edges(curve: Curve) -> Floats:
    """Up to 48 falling thresholds, evenly spaced by events, by rows, and by the log of the rows."""
    even, rows = (np.arange(_STEPS) + 0.5) / _STEPS, curve.rows[-1]
    by_rows = np.searchsorted(curve.rows, [*even * rows, *max(rows, 2) ** (even - 1) * rows])
    by_events = np.searchsorted(curve.events, even * curve.events[-1])
    return curve.threshold[np.union1d(by_rows, by_events)]


def joint_counts(rows: DataFrame, edges: Mapping[str, Floats]) -> pd.DataFrame:
    """`edges` has each score column, the champion's first. `model` is a position in it."""

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.RecordBatch.from_pandas(tallied(batch, edges), preserve_index=False)

    kept = [name for name in (PART, LABEL, WEIGHT, *edges) if name in rows.columns]
    cells = rows.select(kept).mapInArrow(task, _SCHEMA).groupBy(_CELL)
    return cells.agg(*(F.sum(name).alias(name) for name in _SUMS)).toPandas()


def tallied(batch: pa.RecordBatch, edges: Mapping[str, Floats]) -> pd.DataFrame:
    label = batch[LABEL].to_numpy().astype(np.int64)
    weight = batch[WEIGHT].to_numpy() if WEIGHT in batch.schema.names else np.ones(len(label))
    scores = [batch[name].to_numpy() for name in edges]
    bins = [np.searchsorted(-e, -s) for e, s in zip(edges.values(), scores, strict=True)]
    losses = [log_loss(np.where(label == 1, score, 1 - score)) for score in scores]
    part, tallies = batch[PART].to_pandas(strings_to_categorical=True), []
    for model in range(1, len(scores)):
        gap = losses[model] - losses[0]
        cell = part, model, label, bins[model], bins[0]
        sums = weight, weight**2, weight**2 * gap, (weight * gap) ** 2
        frame = pd.DataFrame(dict(zip([*_CELL, *_SUMS], [*cell, *sums], strict=True)))
        tallies.append(frame.groupby(_CELL, as_index=False, observed=True).sum())
    return pd.concat(tallies).astype({"part": object})


def compare_with_champion(
    cells: pd.DataFrame, own: Mapping[str, Metric], champion: Mapping[str, Metric], seed: int
) -> dict[str, Metric]:
    """The model minus the champion, with a two-sided p-value, from one model's and part's cells."""
    cells = cells[cells["weight"] > 0].sort_values(_CELL)
    noise = _ranking_noise(cells, seed) if cells["label"].nunique() == 2 else {}
    found: dict[str, Metric] = {}
    for name in COMPARED:
        mine, theirs = own[name].value, champion[name].value
        if mine is None or theirs is None:
            gap = p = own[name]
        elif name == "log_loss":
            gap, p = _by_standard_error(mine - theirs, cells)
        else:
            gap, p = _by_replicates(mine - theirs, noise[name])
        found |= {f"{name}_vs_champion": gap, f"{name}_vs_champion_p": p}
    return found


def _ranking_noise(cells: pd.DataFrame, seed: int) -> dict[str, Floats]:
    """How far each replicate moves the difference from its mean."""
    by_class = cells.groupby("label")[["weight", "square"]].transform("sum")
    unit = (by_class["square"] / by_class["weight"]).to_numpy()
    shape = (cells["weight"] / unit).to_numpy()
    redrawn = np.random.default_rng(seed).standard_gamma(shape, (REPLICATES, len(shape))) * unit
    own, champion = (
        ranking_metrics(*_by_bin(redrawn, cells[side].to_numpy(), cells["label"].to_numpy()))
        for side in ("own", "champion")
    )
    gaps = {name: own[name] - champion[name] for name in COMPARED[:2]}
    return {name: gap - gap.mean() for name, gap in gaps.items()}


def _by_bin(redrawn: Floats, bins: np.ndarray, label: np.ndarray) -> Sequence[Floats]:
    member = bins[:, None] == np.unique(bins)
    return [redrawn[:, label == c] @ member[label == c] for c in (0, 1)]


def _by_replicates(gap: float, noise: Floats) -> tuple[Metric, Metric]:
    low, high = gap + np.quantile(noise, TAILS)
    beyond = min(np.count_nonzero(side * (gap + noise) <= 1e-12) for side in (1, -1))
    p = min(1.0, 2 * (beyond + 1) / (len(noise) + 1))
    return Metric(gap, float(low), float(high)), Metric(float(p))


def _by_standard_error(gap: float, cells: pd.DataFrame) -> tuple[Metric, Metric]:
    weight, square, gaps, gap_squares = cells[_SUMS].sum().tolist()
    error = sqrt(max(0, gap_squares - 2 * gap * gaps + gap**2 * square)) / weight
    p = erfc(abs(gap) / error / sqrt(2)) if error else float(abs(gap) < 1e-12)
    return Metric(gap, gap - _Z * error, gap + _Z * error), Metric(p)

"""Whether a model differs from the champion by more than chance, on the very same rows.

Ranking metrics are bootstrapped over the rows counted by class and by both models' score bins,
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
_CELL = ["part", "model", "label", "challenger", "champion"]
_SUMS = ["weight", "square", "difference", "difference_square"]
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
            yield pa.RecordBatch.from_pandas(tally_pairs(batch, edges), preserve_index=False)

    kept = [name for name in (PART, LABEL, WEIGHT, *edges) if name in rows.columns]
    cells = rows.select(kept).mapInArrow(task, _SCHEMA).groupBy(_CELL)
    return cells.agg(*(F.sum(name).alias(name) for name in _SUMS)).toPandas()


def tally_pairs(batch: pa.RecordBatch, edges: Mapping[str, Floats]) -> pd.DataFrame:
    label = batch[LABEL].to_numpy().astype(np.int64)
    weight = batch[WEIGHT].to_numpy() if WEIGHT in batch.schema.names else np.ones(len(label))
    scores = [batch[name].to_numpy() for name in edges]
    bins = [np.searchsorted(-e, -s) for e, s in zip(edges.values(), scores, strict=True)]
    losses = [log_loss(np.where(label == 1, score, 1 - score)) for score in scores]
    part, tallies = batch[PART].to_pandas(strings_to_categorical=True), []
    for model in range(1, len(scores)):
        difference = losses[model] - losses[0]
        cell = part, model, label, bins[model], bins[0]
        sums = weight, weight**2, weight**2 * difference, (weight * difference) ** 2
        frame = pd.DataFrame(dict(zip([*_CELL, *_SUMS], [*cell, *sums], strict=True)))
        tallies.append(frame.groupby(_CELL, as_index=False, observed=True).sum())
    return pd.concat(tallies).astype({"part": object})


def compare_with_champion(
    cells: pd.DataFrame, challenger: Mapping[str, Metric], champion: Mapping[str, Metric], seed: int
) -> dict[str, Metric]:
    """The model minus the champion, with a two-sided p-value, from one model's and part's cells."""
    cells = cells[cells["weight"] > 0].sort_values(_CELL)
    noise = _ranking_noise(cells, seed) if cells["label"].nunique() == 2 else {}
    metrics: dict[str, Metric] = {}
    for name in COMPARED:
        value, baseline = challenger[name].value, champion[name].value
        if value is None or baseline is None:
            difference = p = challenger[name]
        elif name == "log_loss":
            difference, p = _by_standard_error(value - baseline, cells)
        else:
            difference, p = _by_replicates(value - baseline, noise[name])
        metrics |= {f"{name}_vs_champion": difference, f"{name}_vs_champion_p": p}
    return metrics


def _ranking_noise(cells: pd.DataFrame, seed: int) -> dict[str, Floats]:
    """How far each replicate moves the difference from its mean."""
    by_class = cells.groupby("label")[["weight", "square"]].transform("sum")
    unit = (by_class["square"] / by_class["weight"]).to_numpy()
    shape = (cells["weight"] / unit).to_numpy()
    replicates = np.random.default_rng(seed).standard_gamma(shape, (REPLICATES, len(shape))) * unit
    challenger, champion = (
        ranking_metrics(*_by_bin(replicates, cells[side].to_numpy(), cells["label"].to_numpy()))
        for side in ("challenger", "champion")
    )
    differences = {name: challenger[name] - champion[name] for name in COMPARED[:2]}
    return {name: difference - difference.mean() for name, difference in differences.items()}


def _by_bin(replicates: Floats, bins: np.ndarray, label: np.ndarray) -> Sequence[Floats]:
    member = bins[:, None] == np.unique(bins)
    return [replicates[:, label == c] @ member[label == c] for c in (0, 1)]


def _by_replicates(difference: float, noise: Floats) -> tuple[Metric, Metric]:
    low, high = difference + np.quantile(noise, TAILS)
    beyond = min(np.count_nonzero(side * (difference + noise) <= 1e-12) for side in (1, -1))
    p = min(1.0, 2 * (beyond + 1) / (len(noise) + 1))
    return Metric(difference, float(low), float(high)), Metric(float(p))


def _by_standard_error(difference: float, cells: pd.DataFrame) -> tuple[Metric, Metric]:
    weight, square, total, total_square = cells[_SUMS].sum().tolist()
    error = sqrt(max(0, total_square - 2 * difference * total + difference**2 * square)) / weight
    p = erfc(abs(difference) / error / sqrt(2)) if error else float(abs(difference) < 1e-12)
    return Metric(difference, difference - _Z * error, difference + _Z * error), Metric(p)

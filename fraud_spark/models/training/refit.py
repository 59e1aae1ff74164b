"""Gives a refitted model the calibration, threshold and bands of the fit that was tested.

No labelled row is new to the refitted model, and on its own rows a deep model's margins are far
too sure. So the two fits are compared on recombined rows, which neither can have memorised, and
the refitted one is made to reach each score as often as the tested one does.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.evaluation.monitoring.bands import score_bands
from fraud_spark.features.sample import collect_batch, sort_by_hash
from fraud_spark.inference.calibration import CalibrationModel
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.models.training.calibrate import sample_by_class
from fraud_spark.models.training.fit import FittedModel
from fraud_spark.models.training.leaderboard import LeaderboardEntry
from fraud_spark.names import LABEL, WEIGHT

_ROWS_PER_CLASS, _CELLS_PER_CLASS = 30_000, 3_000_000
_PARENTS, _NEIGHBOURS = 3, 8
_MIN_ROWS_AT_KNOT = 20
_ROUNDING = 1e-9
"""Keeps rows that tie at the threshold, as in a tree's leaf, from falling just under it."""


@dataclass(frozen=True, eq=False)
class RecombinedRows:
    rows: pa.RecordBatch
    weights: np.ndarray

    @classmethod
    def draw(
        cls, rows: DataFrame, size: ClassCounts, tested: PipelineModel, seed: int
    ) -> "RecombinedRows":
        limit = min(_ROWS_PER_CLASS, _CELLS_PER_CLASS // len(tested.columns))
        drawn = sort_by_hash(sample_by_class(rows, size, limit, "recombine"), 1)
        sample = collect_batch(drawn, [*tested.columns, LABEL, WEIGHT], tested.categories)
        return cls.of(sample, tested.load()(sample), limit, seed)

    @classmethod
    def of(
        cls, sample: pa.RecordBatch, scores: np.ndarray, at_least: int, seed: int
    ) -> "RecombinedRows":
        """Each takes its cells from a few rows of one class that have about the same score."""
        random, label = np.random.default_rng(seed), sample[LABEL].to_numpy()
        order = np.lexsort((scores, label))
        ranks = np.tile(np.arange(len(order)), -(-at_least // len(order)))
        near = ranks + random.integers(-_NEIGHBOURS, _NEIGHBOURS + 1, (_PARENTS, len(ranks)))
        near = order[near.clip(0, len(order) - 1)]
        parents = np.where(label[near] == label[order[ranks]], near, order[ranks])
        columns = [
            column.take(random.integers(_PARENTS, size=len(ranks)).choose(parents))
            for column in sample.columns
        ]
        weights = sample[WEIGHT].to_numpy()[order[ranks]].astype(float)
        return cls(pa.record_batch(columns, sample.schema.names), weights)

    def margins(self, pipeline: PipelineModel) -> np.ndarray:
        return pipeline.model_copy(update={"calibration": None}).load()(self.rows)


def parts_of(winner: PipelineModel, fitted: Sequence[FittedModel]) -> list[FittedModel]:
    """The winner itself, its members and their detectors."""

    def predictors(pipeline: PipelineModel) -> Iterator[int]:
        yield id(pipeline.predictor)
        for member in pipeline.members:
            yield from predictors(member)

    used = set(predictors(winner))
    return [model for model in fitted if id(model.final.predictor) in used]


def calibrate_refit(
    entries: Sequence[LeaderboardEntry], refitted: Mapping[str, PipelineModel], rows: RecombinedRows
) -> PipelineModel:
    """The first entry's model, made of `refitted` fits. A vote's members keep their scales too."""
    positions = {id(entry.pipeline.predictor): number for number, entry in enumerate(entries)}

    @cache
    def calibrated(position: int) -> PipelineModel:
        entry = entries[position]
        tested, pipeline = entry.pipeline, refitted.get(entry.name)
        if pipeline is None:
            members = [calibrated(positions[id(member.predictor)]) for member in tested.members]
            pipeline = tested.model_copy(update={"members": members})
        calibration = tested.calibration
        assert isinstance(calibration, CalibrationModel)
        if tested.predictor.decision is None:  # A count of rules or votes means what it meant.
            scores = [entry.threshold, *(band.min_score for band in score_bands(entry.curve))]
            margins = rows.margins(tested), rows.margins(pipeline)
            calibration = match_shares(calibration, *margins, rows.weights, scores)
        return pipeline.model_copy(update={"calibration": calibration})

    return calibrated(0)


def match_shares(
    calibration: CalibrationModel,
    tested: np.ndarray,
    refitted: np.ndarray,
    weights: np.ndarray,
    scores: Sequence[float],
) -> CalibrationModel:
    """For the `refitted` margins, so that each of `scores` is reached by the same share of the
    rows as under `tested`. Where ties allow no more, the earlier of two scores is kept."""
    old, rows, old_weights = _from_the_top(tested, weights)
    new, _, new_weights = _from_the_top(refitted, weights)
    wanted = np.append(scores, calibration.probability(np.array(calibration.knots)))
    at = np.searchsorted(-calibration.probability(old), -wanted, side="right") - 1
    reaching = np.append(0, rows)
    at = at[np.minimum(reaching[at + 1], rows[-1] - reaching[at]) >= _MIN_ROWS_AT_KNOT]
    if not len(at) or len(old) == 1:
        return calibration
    nearest = np.abs(new_weights[:, None] - old_weights[at]).argmin(axis=0)
    to, first = np.unique(nearest, return_index=True)
    source, target = old[at[first]][::-1], new[to][::-1]
    old_knots = np.union1d(source, calibration.knots)
    knots = old_knots + np.interp(old_knots, source, target - source)
    log_odds, (low, high) = calibration.log_odds(old_knots), np.take(calibration.slopes, [0, -1])
    return CalibrationModel(
        intercept=log_odds[0] - low * knots[0] + _ROUNDING,
        knots=knots.tolist(),
        slopes=[low, *np.diff(log_odds) / np.diff(knots), high],
    )


def _from_the_top(margins: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct margins, falling, with the rows and the weight at or above each."""
    distinct, inverse = np.unique(-margins, return_inverse=True)
    return -distinct, np.bincount(inverse).cumsum(), np.bincount(inverse, weights).cumsum()

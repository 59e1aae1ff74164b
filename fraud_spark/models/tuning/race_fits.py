"""Quick fits on a race's sample, on the driver and with one thread each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fraud_spark.config.periods import seconds
from fraud_spark.features.blocks import Block
from fraud_spark.models.calibration import fit_calibration
from fraud_spark.models.learners.supervised.decision_tree import BOOTSTRAP_SHARE
from fraud_spark.models.learners.supervised.logistic_regression import LogisticRegression
from fraud_spark.models.learners.supervised.random_forest import RandomForest
from fraud_spark.models.newton import Newton, loss_sums
from fraud_spark.models.tuning.race_sample import RaceFold, RaceSample

if TYPE_CHECKING:
    from xgboost import Booster, DMatrix

_BINS = 64
_STEP = 2
"""Rounds times the learning rate, between two looks at the held-out rows."""
_STEPS, _PATIENCE = 10, 2
_FOREST_TREES = 20
_CLIP = 5
_MARGIN_BINS_PER_UNIT = 20
_FLOOR = 1e-5
_QUIET = {"nthread": 1, "verbosity": 0, "max_bin": _BINS}


@dataclass(frozen=True, eq=False)
class Fit:
    """How a model does on the held-out rows of all the folds."""

    log_odds: np.ndarray
    label: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, sample: RaceSample, margins: Sequence[np.ndarray]) -> "Fit":
        """Calibrated, as the finished model will be, so that overconfidence alone loses nothing."""
        labels, weights = (
            [each[fold.held_out] for fold in sample.folds] for each in (sample.label, sample.weight)
        )
        log_odds = [*map(_calibrated, margins, labels, weights)]
        return cls(*map(np.concatenate, (log_odds, labels, weights)))

    @property
    def losses(self) -> np.ndarray:
        return np.logaddexp(0, np.where(self.label == 1, -self.log_odds, self.log_odds))


@dataclass(frozen=True, eq=False)
class FoldBooster:
    booster: "Booster"
    columns: Sequence[str]
    held_out: Block

    @classmethod
    def fit(
        cls, sample: RaceSample, fold: RaceFold, columns: Sequence[str], params: Mapping[str, Any]
    ) -> "FoldBooster":
        import xgboost

        fitting, held_out = _sides(sample, fold, columns)
        params, weight = dict(params), fitting.weight
        if half_life := params.pop("half_life", None):
            age = sample.age[fold.fitting].astype(float)
            decay = 0.5 ** ((age - age.min()) * 86_400 / seconds(half_life))
            weight = weight * decay * weight.sum() / (weight @ decay)
        binned = _binned(fitting, weight)
        rate = np.average(fitting.label, weights=weight).clip(_FLOOR, 1 - _FLOOR)
        params |= _QUIET | {"objective": "binary:logistic", "base_score": rate}
        booster, rounds = xgboost.Booster(params, [binned]), round(_STEP / params["learning_rate"])
        losses: list[float] = []
        # XGBoost's own early stopping scores the rows after every round, at twice the round's cost.
        while len(losses) < _STEPS and (not losses or np.argmin(losses) >= len(losses) - _PATIENCE):
            for number in range(len(losses) * rounds, (len(losses) + 1) * rounds):
                booster.update(binned, number)
            margin = booster.inplace_predict(held_out.matrix, predict_type="margin")
            fit = Fit(
                _calibrated(margin, held_out.label, held_out.weight),
                held_out.label,
                held_out.weight,
            )
            losses.append(fit.weight @ fit.losses)
        return cls(booster[: rounds * (int(np.argmin(losses)) + 1)], columns, held_out)

    def margins(self) -> np.ndarray:
        return self._predict(self.held_out.matrix)

    def shuffled(self, names: Sequence[str], seed: int) -> np.ndarray:
        """The margins where each held-out row has another's values in these columns."""
        matrix, weight = self.held_out.matrix.copy(), self.held_out.weight
        others = np.random.default_rng(seed).choice(
            len(weight), len(weight), p=weight / weight.sum()
        )
        for position in map(self.columns.index, names):
            matrix[:, position] = matrix[others, position]
        return self._predict(matrix)

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        self.booster.set_param({"nthread": 1})
        return self.booster.inplace_predict(matrix, predict_type="margin")


def _forest(fitting: Block, held_out: Block, seed: int) -> np.ndarray:
    import xgboost

    forest = RandomForest()
    params = {
        "learning_rate": 1,
        "num_parallel_tree": _FOREST_TREES,
        "max_depth": forest.max_depth,
        "min_child_weight": forest.min_samples_leaf,
        "colsample_bynode": forest.max_features,
        "subsample": BOOTSTRAP_SHARE,
        "base_score": np.average(fitting.label, weights=fitting.weight),
        "seed": seed,
    }
    booster = xgboost.train(params | _QUIET, _binned(fitting, fitting.weight), 1)
    share = booster.inplace_predict(held_out.matrix).astype(float).clip(0, 1)
    return np.log((share + _FLOOR) / (1 - share + _FLOOR))


def _linear(fitting: Block, held_out: Block, seed: int) -> np.ndarray:
    present = np.ma.masked_invalid(fitting.matrix.astype(float))
    centre, spread = present.mean(axis=0).filled(0), present.std(axis=0).filled(0)
    # Columns that are missing together need only one flag.
    flagged = np.unique(np.isnan(fitting.matrix).sum(axis=0), return_index=True)[1]

    def dense(matrix: np.ndarray) -> np.ndarray:
        scaled = np.nan_to_num((matrix - centre) / np.where(spread, spread, 1))
        return np.c_[scaled.clip(-_CLIP, _CLIP), np.isnan(matrix[:, flagged])]

    block, rate = (
        Block(dense(fitting.matrix), fitting.label, fitting.weight),
        np.average(fitting.label, weights=fitting.weight).clip(_FLOOR, 1 - _FLOOR),
    )
    start = np.r_[np.log(rate / (1 - rate)), np.zeros(block.matrix.shape[1])]
    newton = Newton(l1=0, l2=1 / LogisticRegression().C, max_iter=12, tol=1e-3)
    return dense(held_out.matrix) @ newton.minimise(partial(loss_sums, block), start)[1:]


def _by_fold(
    fit: Callable[[Block, Block, int], np.ndarray],
    sample: RaceSample,
    columns: Sequence[str],
    seed: int,
) -> Fit:
    return Fit.of(sample, [fit(*_sides(sample, fold, columns), seed) for fold in sample.folds])


RIVALS = {
    "random_forest": partial(_by_fold, _forest),
    "logistic_regression": partial(_by_fold, _linear),
}
"""Stand-ins for the other default models."""


def _sides(sample: RaceSample, fold: RaceFold, columns: Sequence[str]) -> tuple[Block, Block]:
    def side(rows: np.ndarray) -> Block:
        matrix = np.column_stack([fold.columns[name][rows] for name in columns])
        return Block(matrix, sample.label[rows], sample.weight[rows])

    return side(fold.fitting), side(fold.held_out)


def _binned(block: Block, weight: np.ndarray) -> "DMatrix":
    """The weights come after the edges, which so stay as fine among the rare rows as the sample."""
    from xgboost import QuantileDMatrix

    binned = QuantileDMatrix(block.matrix, block.label, max_bin=_BINS, nthread=1)
    binned.set_weight(weight)
    return binned


def _calibrated(margin: np.ndarray, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    margin = margin.astype(float)
    bins, index = np.unique(np.rint(margin * _MARGIN_BINS_PER_UNIT), return_inverse=True)
    rows, bad = np.bincount(index, weight), np.bincount(index, weight * label)
    return fit_calibration(bins / _MARGIN_BINS_PER_UNIT, rows, bad).log_odds(margin)

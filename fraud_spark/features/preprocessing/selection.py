"""Drops input columns: those that repeat another, or that do no better than noise."""

import numpy as np
import pandas as pd
from pydantic import Field
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.errors import BadInput
from fraud_spark.features.blocks import sample_of
from fraud_spark.features.columns import all_quoted, categories_of, fit_weight, numbers_of
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.features.sample import hash_sample
from fraud_spark.inference.transforms.reduction import SelectorModel
from fraud_spark.names import FIT_WEIGHT, ID, LABEL

_FOREST = {
    "objective": "reg:squarederror",
    "learning_rate": 1,
    "min_child_weight": 5,
    "subsample": 0.632,
    "colsample_bynode": 0.3,
    "max_bin": 64,
    "nthread": 1,
}
BORUTA_CELLS_PER_CLASS = 10_000_000
_MIN_PAIRS = 30


class CorrelationFilter(Step):
    """Of numbers that move together, keeps the one that is most correlated with the label."""

    slot = "correlation_filter"
    on_inputs = uses_labels = True

    threshold: float = Field(0.9, gt=0, le=1)
    min_label_correlation: float = Field(0, ge=0, lt=1)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names, kept, rejected = numbers_of(rows), list[str](), {}
        if names:
            sample = sample_of(rows, names)
            pearson = correlations(np.column_stack([sample.matrix, sample.label]), sample.weight)
            sizes = pd.DataFrame(np.abs(pearson), [*names, LABEL], [*names, LABEL])
            for name in sorted(names, key=lambda name: -sizes.loc[name, LABEL]):
                alike = sizes.loc[name, kept]
                if sizes.loc[name, LABEL] < self.min_label_correlation:
                    rejected[name] = ""
                elif (alike >= self.threshold).any():
                    rejected[name] = alike.idxmax()
                else:
                    kept.append(name)
        return _drop_rejected(
            SelectorModel(method="The correlation filter", confirmed=kept, rejected=rejected)
        )


def correlations(matrix: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Pearson's, of each pair of columns over the rows that have both. 0 where undefined."""
    present = (~np.isnan(matrix)).astype(float)
    values = np.nan_to_num(matrix.astype(float))
    values = (values - values.sum(axis=0) / present.sum(axis=0).clip(1)) * present
    with np.errstate(invalid="ignore", divide="ignore"):
        size = (present.T * weight) @ present
        mean, square = ((terms.T * weight) @ present / size for terms in (values, values**2))
        spread = np.sqrt(np.where(square - mean**2 > 1e-12 * square, square - mean**2, np.nan))
        pearson = ((values.T * weight) @ values / size - mean * mean.T) / (spread * spread.T)
    return np.where(present.T @ present >= _MIN_PAIRS, np.nan_to_num(pearson).round(12), 0)


class Boruta(Step):
    """A column scores a hit when it is more important to a forest than every shuffled copy."""

    slot = "boruta"
    on_inputs = uses_labels = True

    rounds: int = Field(25, ge=8, le=1000)
    alpha: float = Field(0.05, gt=0, lt=0.5)
    n_estimators: int = Field(40, ge=1)
    max_depth: int = Field(6, ge=1, le=30)
    rows_per_class: int = Field(10_000, ge=100, le=100_000)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names = [*numbers_of(rows), *categories_of(rows)]
        sizes: dict[int, int] = dict(rows.groupBy(LABEL).count().collect())
        limit = min(self.rows_per_class, BORUTA_CELLS_PER_CLASS // len(names))
        chosen = {c: hash_sample(limit / sizes.get(c, 1), seed) for c in (0, 1)}
        sample = rows.where(F.when(F.col(LABEL) == 1, chosen[1]).otherwise(chosen[0]))
        sample = sample.withColumn(FIT_WEIGHT, fit_weight(rows))
        columns = all_quoted([ID, LABEL, FIT_WEIGHT, *names])
        table: pd.DataFrame = sample.selectExpr(*columns).toPandas()
        table = table.sort_values(ID)
        # Numbered without the label, or a category would beat its shuffled copy for nothing.
        codes = {name: pd.factorize(table[name], sort=True)[0] for name in categories_of(rows)}
        matrix = table.assign(**codes)[names].to_numpy(np.float32)
        weight = table[FIT_WEIGHT] / table.groupby(LABEL)[FIT_WEIGHT].transform("mean")
        results = self.verdicts(matrix, table[LABEL].to_numpy(), seed, weight.to_numpy())
        verdicts = dict(zip(names, results, strict=True))
        if max(verdicts.values()) < 0:
            raise BadInput(
                "boruta found no column that does better than a shuffled one. Remove the step, or "
                "check columns.label."
            )
        return _drop_rejected(
            SelectorModel(
                method="Boruta",
                confirmed=[name for name in names if verdicts[name] > 0],
                tentative=[name for name in names if verdicts[name] == 0],
                rejected={name: "" for name in names if verdicts[name] < 0},
            )
        )

    def verdicts(
        self, matrix: np.ndarray, label: np.ndarray, seed: int, weight: np.ndarray | None = None
    ) -> np.ndarray:
        """1 for confirmed, -1 for rejected and 0 for undecided, by a binomial test of the hits."""
        from scipy.stats import binom

        random, width = np.random.default_rng(seed), matrix.shape[1]
        weight = np.ones(len(label)) if weight is None else weight
        hits, verdicts = np.zeros(width), np.zeros(width, int)
        for rounds in range(1, self.rounds + 1):
            # On the same rows each time, a column that fits them by luck would always win.
            half, alive = random.random(len(label)) < 0.5, verdicts >= 0
            both = np.hstack([matrix[:, alive], random.permuted(matrix, axis=0)])
            gains = self._gains(both, label, weight, half, int(random.integers(2**31)))
            hits[alive] += gains[: alive.sum()] > gains[alive.sum() :].max()
            undecided, level = verdicts == 0, self.alpha / width
            verdicts[undecided & (binom.sf(hits - 1, rounds, 0.5) < level)] = 1
            verdicts[undecided & (binom.cdf(hits, rounds, 0.5) < level)] = -1
            if verdicts.all():
                break
        return verdicts

    def _gains(
        self, matrix: np.ndarray, label: np.ndarray, weight: np.ndarray, half: np.ndarray, seed: int
    ) -> np.ndarray:
        """What each column's splits gain on the rows that the forest was not grown on (Li and
        others, 2019). On its own rows, a column gains the more, the more values it has."""
        from xgboost import DMatrix, train

        size = {"num_parallel_tree": self.n_estimators, "max_depth": self.max_depth, "seed": seed}
        grown_on = DMatrix(matrix[half], label[half], weight=weight[half], nthread=1)
        forest = train(_FOREST | size, grown_on, 1)
        others = DMatrix(matrix[~half], nthread=1)
        added = forest.predict(others, pred_contribs=True, approx_contribs=True)[:, :-1]
        label, weight = label[~half], weight[~half]
        return weight * (label - np.average(label, weights=weight)) @ added


def _drop_rejected(model: SelectorModel) -> FittedStage:
    return FittedStage(model, lambda rows: rows.drop(*model.rejected))

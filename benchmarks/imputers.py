"""Hides known values of real columns, and measures how well each imputer gets them back.

    python benchmarks/imputers.py DATA_FOLDER/lending_club_2007_2011.csv.gz

The imputers learn from one half of the rows and fill the other. A tenth of the values of each of
the named columns is hidden in both, and the table's other numbers help.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import typer

from fraud_spark.features.preprocessing.multivariate_imputers import (
    KnnImputer,
    PmmImputer,
    RegressionImputer,
)
from fraud_spark.inference.transforms.batch import FeatureBatch

MASKED = [
    "installment",
    "annual_inc",
    "int_rate",
    "dti",
    "revol_bal",
    "revol_util",
    "open_acc",
    "total_acc",
]
OTHERS = ["loan_amnt", "delinq_2yrs", "inq_last_6mths", "pub_rec"]
IMPUTERS = {
    "knn_impute": KnnImputer(),
    "regression_impute": RegressionImputer(),
    "pmm_impute": PmmImputer(),
}


def main(loans: Path, seed: int = 0) -> None:
    names, random = [*MASKED, *OTHERS], np.random.default_rng(seed)
    true = random.permutation(pd.read_csv(loans, usecols=names)[names].to_numpy(np.float32))
    hidden = (random.random(true.shape) < 0.1) & np.isin(names, MASKED) & ~np.isnan(true)
    known, new = np.array_split(np.where(hidden, np.nan, true), 2)
    batch = FeatureBatch(len(new), dict(zip(names, new.T, strict=True)), {})

    def errors(filled: np.ndarray) -> np.ndarray:
        wrong = np.where(hidden[len(known) :], filled - true[len(known) :], np.nan)
        return np.nanmean(np.abs(wrong[:, : len(MASKED)]), axis=0)

    median = errors(np.nanmedian(known, axis=0))
    found = {
        name: errors(step.fit_sample(names, known, seed).apply(batch).matrix()[:, : len(names)])
        / median
        for name, step in IMPUTERS.items()
    }
    table = pd.DataFrame(found, index=MASKED)
    print("Mean absolute error, as a share of the median's")
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(2))


if __name__ == "__main__":
    typer.run(main)

"""Harmony search against TPE and random search, tuning XGBoost with the same number of trials.

    python benchmarks/samplers.py DATA_FOLDER/bank_loan_labelled.csv

Every search has the same rows and folds, and starts from the same random trials for its seed.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from fraud_spark.config.job import Config
from fraud_spark.models.training.preprocess import Preprocessor
from fraud_spark.models.training.specs import model_specs
from fraud_spark.models.tuning.search import Searcher
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.session import job_settings
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.training.features import build_features
from fraud_spark.workflows.stages.training.rows import split_features, training_rows

SAMPLERS = ("harmony", "tpe", "random")


def main(data: Path, profile: str = "bank_loan", trials: int = 40, seeds: int = 5) -> None:
    fixed = {"kind": "xgboost", "params": {"n_estimators": 60, "max_bin": 64}}
    settings = {
        "input": {"path": str(data), "profile": profile},
        "split": {"test": 0, "cross_validation": "stratified", "folds": 2},
        "models": {
            name: fixed | {"search": {"sampler": name, "trials": trials}} for name in SAMPLERS
        },
    }
    job = Job.of("train", Config.checked(settings), Terminal(quiet=True))
    with job_settings(job.spark, "UTC"):
        models = model_specs(job.config)
        features = build_features(job, models)
        split = split_features(features, job.config)
        rows, steps = training_rows(job, features, split).rows, models.specs[0].steps
        folds = [Preprocessor(rows, fold, 1, 0).training_set(steps) for fold in split.each_fold()]
        print(f"Best cross-validated log loss of {trials} trials, for each of {seeds} seeds")
        for spec in models.specs:
            assert spec.tuning
            searcher = Searcher(spec.learner, spec.tuning, folds, "log_loss", at_once=2, seed=0)
            runs = [replace(searcher, seed=seed).run(None, lambda _: None) for seed in range(seeds)]
            best = np.array([min(trial.value for trial in run[1:]) for run in runs])
            summary = f"{best.mean():.5f} ± {best.std(ddof=1):.5f}"
            print(f"{spec.name:<8} {summary}  {best.round(5)}", flush=True)
        print(f"Without a search: {runs[0][0].value:.5f}")


if __name__ == "__main__":
    typer.run(main)

"""All that the model report is made from. Nothing here grows with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fraud_spark.config.job import Config
from fraud_spark.evaluation.leakage.findings import LeakAudit
from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.inference.bundle.training_profile import TrainingProfile, sample_weights
from fraud_spark.inference.contributions import Typical, contributions, is_additive
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.models.training.leaderboard import LeaderboardEntry
from fraud_spark.models.tuning.race import Outcome

MAX_EXPLAINED, MIN_EXPLAINED = 300, 100
_PARTS = {"train": "training", "validation": "validation", "test": "test"}


@dataclass(frozen=True, eq=False)
class FeatureEffects:
    """What each column adds to the score of each of `rows`, in `unit`."""

    rows: pa.RecordBatch
    terms: np.ndarray
    weights: np.ndarray
    """How much of the whole sample each row stands for."""
    method: str
    unit: str

    @classmethod
    def of(
        cls, pipeline: PipelineModel, typical: Typical, sample: pa.RecordBatch
    ) -> "FeatureEffects":
        predictor = pipeline.predictor
        affordable = predictor.max_exact_rows
        exact = affordable >= MIN_EXPLAINED
        count = min(sample.num_rows, MAX_EXPLAINED, affordable if exact else MAX_EXPLAINED)
        picked, row_weights = _sample_to_explain(pipeline.load()(sample), count)
        rows = sample.select(pipeline.columns).take(picked)
        weights = row_weights * sample_weights(sample)[picked]
        method, unit = predictor.describe_terms(exact), predictor.unit
        if not is_additive(pipeline, rows[:1]):
            method = "The change when one column is set to its typical value"
            unit = "units of the model's margin"
        elif pipeline.members:
            method = "The model's terms, with each member's shared among that member's columns"
        return cls(rows, contributions(pipeline, typical, exact)(rows), weights, method, unit)

    @property
    def importance(self) -> np.ndarray:
        """The mean size of each column's effect."""
        return self.weights @ np.abs(self.terms) / (self.weights.sum() or 1)


def _sample_to_explain(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A fifth are the riskiest, or a rare event would leave only harmless rows to explain."""
    riskiest, rest = np.split(np.argsort(-scores, kind="stable"), [count // 5])
    drawn = np.random.default_rng(0).choice(rest, count - len(riskiest), replace=False)
    row_weights = np.repeat([len(rest) / len(drawn), 1], [len(drawn), len(riskiest)])
    return np.append(drawn, riskiest), row_weights


@dataclass(frozen=True)
class ReportData:
    version: str
    config: Config
    """For the settings that shape the page. What is shown comes from `record`."""
    record: dict[str, Any]
    """The run, with secrets masked."""
    entries: list[LeaderboardEntry]
    profile: TrainingProfile
    sample: pa.RecordBatch
    audit: LeakAudit | None
    """None without labels, when there are no metrics either."""
    effects: FeatureEffects
    titles: dict[str, str]
    roles: dict[str, str]
    left_out: dict[str, str]
    folds: int
    libraries: dict[str, str]
    race: Sequence[Outcome] = ()

    @property
    def champion(self) -> LeaderboardEntry:
        return self.entries[0]

    @property
    def parts(self) -> dict[str, Evaluation]:
        """The champion's evaluations, by the name that a reader knows each part by."""
        by_part = self.champion.evaluations
        return {label: by_part[part] for part, label in _PARTS.items() if part in by_part}

    @property
    def part(self) -> str:
        """The held-out rows that the page leads with."""
        return "test" if "test" in self.champion.evaluations else "validation"

    @property
    def shown(self) -> Evaluation:
        return self.champion.evaluations[self.part]

    @property
    def refit_rows(self) -> int | None:
        """Where the saved model is not the fit that was measured, the rows it was fitted on."""
        return self.record["counts"].get("refit")

    def title(self, column: str) -> str:
        return self.titles.get(column, column)

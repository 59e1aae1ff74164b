"""All that training produces, before any of it is written."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

import pyarrow as pa
from pyspark.sql import functions as F

from fraud_spark.evaluation.leakage.findings import LeakAudit
from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.inference.bundle.contents import Bundle, Manifest
from fraud_spark.models.training.fit import FittedModel
from fraud_spark.models.training.leaderboard import LeaderboardEntry
from fraud_spark.names import PART
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.bundles import save_contents
from fraud_spark.workflows.stages.row_hashes import training_keys
from fraud_spark.workflows.stages.training.race import RaceResult
from fraud_spark.workflows.stages.training.rows import TrainingRows

_LIBRARIES = ("fraud-spark", "pyspark", "delta-spark", "xgboost", "xgboost-cpu", "numpy")


@dataclass(frozen=True)
class TrainingResult:
    bundle: Bundle
    entries: list[LeaderboardEntry]
    evaluations: list[Evaluation]
    """Under the full key of the `lift` and `metrics` tables."""
    data: TrainingRows
    audit: LeakAudit | None
    """None without labels."""
    sample: pa.RecordBatch
    """A bounded, uniform sample of the model inputs that the saved model was trained on."""
    fitted: Sequence[FittedModel]
    """The fits that `entries` measure. After a refit, the bundle holds another."""
    race: RaceResult

    def write_contents(self, folder: StoragePath) -> Manifest:
        data = self.data.refit or self.data
        keys = training_keys(data.rows.where(F.col(PART) == "train"))
        evaluations = self.entries[0].evaluations
        validation = evaluations["validation"].metrics if evaluations else {}
        return Manifest(
            version=self.bundle.version,
            model=self.bundle.model,
            validation={name: metric.value for name, metric in validation.items()},
            libraries=libraries(),
            training_rows=data.split.train.rows,
            sha256=save_contents(folder, self.bundle, keys),
        )


def libraries() -> dict[str, str]:
    """A platform's own Spark or Delta may have no package record."""
    versions = {}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions

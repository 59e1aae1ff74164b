"""All that training produces, before any of it is written."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

import pyarrow as pa
from pyspark.sql import functions as F

from fraud_spark.evaluation.assess import Assessment
from fraud_spark.evaluation.leaks import Audit
from fraud_spark.models.leaderboard import Entry
from fraud_spark.names import PART
from fraud_spark.store.bundle import Bundle, Manifest, save_contents
from fraud_spark.store.files import Place
from fraud_spark.workflows.seen import training_keys
from fraud_spark.workflows.training_rows import TrainingRows

_LIBRARIES = ("fraud-spark", "pyspark", "delta-spark", "xgboost", "xgboost-cpu", "numpy")


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    entries: list[Entry]
    figures: list[Assessment]
    """Under the full key of the `lift` and `metrics` tables."""
    data: TrainingRows
    audit: Audit | None
    """None without labels."""
    sample: pa.RecordBatch
    """A bounded, uniform sample of the training rows' model inputs."""

    def write_contents(self, folder: Place) -> Manifest:
        keys = training_keys(self.data.rows.where(F.col(PART) == "train"))
        figures = self.entries[0].figures
        validation = figures["validation"].metrics if figures else {}
        return Manifest(
            version=self.bundle.version,
            model=self.bundle.model,
            validation={name: metric.value for name, metric in validation.items()},
            libraries=libraries(),
            training_rows=self.data.split.train.rows,
            sha256=save_contents(folder, self.bundle, keys),
        )


def libraries() -> dict[str, str]:
    """A platform's own Spark or Delta may have no package record."""
    found = {}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found

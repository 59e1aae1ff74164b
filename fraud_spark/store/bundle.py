"""A model bundle: everything needed to score, as JSON. Loading one runs no code from it."""

import json
from hashlib import sha256

from pydantic import BaseModel, ConfigDict, ValidationError
from pyspark.sql import DataFrame

from fraud_spark.data.layout import Layout
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.feeds import Feeds
from fraud_spark.evaluation.profile import TrainingProfile
from fraud_spark.features.history import HistoryPlan
from fraud_spark.models.row_warnings import InputLimits
from fraud_spark.models.scorer import Scorer
from fraud_spark.store.files import Place
from fraud_spark.store.migrations import FORMAT, migrate

MANIFEST = "manifest.json"
BROADCAST_KEYS = 3_000_000
"""Up to here the keys, of eight bytes each, go to the rows, which spares those a shuffle."""
_MODEL = "model.json"
_SEEN = "training_keys"


class Bundle(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    version: str
    model: str
    layout: Layout
    history: HistoryPlan | None
    scorer: Scorer
    alert_threshold: float
    profile: TrainingProfile
    assumes: dict[str, str | None]
    """The settings that shaped the features, which must be the same at scoring."""
    limits: InputLimits
    feeds: Feeds | None = None
    """How rows and labels arrived in training, for a model with history."""
    warm_up_until: int | None = None
    """Earlier rows had only part of their history. They are no production rows."""


class Manifest(BaseModel):
    """Small enough to list quickly. It is written last, so a bundle without one does not exist."""

    format: int = FORMAT
    version: str
    model: str
    validation: dict[str, float | None]
    libraries: dict[str, str]
    sha256: str
    training_rows: int


def save_contents(folder: Place, bundle: Bundle, seen: DataFrame) -> str:
    """Write all but the manifest, and return the checksum that the manifest must carry."""
    hashes = {"compression": "none", "parquet.enable.dictionary": "false"}  # They do not shrink.
    seen.write.options(**hashes).parquet((folder / _SEEN).path)
    content = bundle.model_dump_json().encode()
    (folder / _MODEL).write(content)
    return sha256(content).hexdigest()


def publish(folder: Place, manifest: Manifest) -> None:
    (folder / MANIFEST).write(manifest.model_dump_json(indent=2).encode())


def read_manifest(folder: Place) -> Manifest:
    if not (folder / MANIFEST).exists():
        raise BadInput(f"There is no model bundle at {folder}.")
    try:
        fields = json.loads((folder / MANIFEST).read())
        if fields["format"] > FORMAT:
            raise BadInput(
                f"The bundle {folder} has format {fields['format']}, and this fraud-spark reads "
                f"up to {FORMAT}. Upgrade fraud-spark."
            )
        return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder, MANIFEST) from None


def load_bundle(folder: Place) -> Bundle:
    manifest = read_manifest(folder)
    content = (folder / _MODEL).read() if (folder / _MODEL).exists() else b""
    if sha256(content).hexdigest() != manifest.sha256:
        raise _damaged(folder, _MODEL)
    try:
        return Bundle.model_validate_json(json.dumps(migrate(json.loads(content), manifest.format)))
    except ValidationError:
        raise BadInput(
            f"The bundle {folder} uses something that this fraud-spark does not know. It was "
            f"written by fraud-spark {manifest.libraries.get('fraud-spark')}; upgrade to that."
        ) from None


def seen_keys(folder: Place) -> DataFrame:
    if (folder / _SEEN).exists():
        keys = folder.spark.read.schema("key long, content long").parquet((folder / _SEEN).path)
        if (count := keys.count()) == read_manifest(folder).training_rows:
            return keys.hint("broadcast" if count <= BROADCAST_KEYS else "shuffle_hash")
    raise _damaged(folder, _SEEN)


def _damaged(folder: Place, part: str) -> BadInput:
    return BadInput(
        f"The bundle {folder} is damaged: {part} is missing, cut short or altered. "
        "Restore it, or train again."
    )

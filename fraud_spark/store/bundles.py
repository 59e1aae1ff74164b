"""Saves and loads a bundle's folder."""

import json
from hashlib import sha256

from pydantic import ValidationError
from pyspark.sql import DataFrame

from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.contents import Bundle, Manifest
from fraud_spark.inference.bundle.migrations import FORMAT, migrate
from fraud_spark.runtime.storage import StoragePath

MANIFEST = "manifest.json"
BROADCAST_KEYS = 3_000_000
"""Up to here the keys, of eight bytes each, go to the rows, which spares those a shuffle."""
_MODEL = "model.json"
_KEYS = "training_keys"


def save_contents(folder: StoragePath, bundle: Bundle, keys: DataFrame) -> str:
    """Write all but the manifest, and return the checksum that the manifest must carry."""
    hashes = {"compression": "none", "parquet.enable.dictionary": "false"}  # They do not shrink.
    keys.write.options(**hashes).parquet((folder / _KEYS).path)
    content = bundle.model_dump_json(by_alias=True).encode()
    (folder / _MODEL).write(content)
    return sha256(content).hexdigest()


def publish(folder: StoragePath, manifest: Manifest) -> None:
    (folder / MANIFEST).write(manifest.model_dump_json(indent=2).encode())


def read_manifest(folder: StoragePath) -> Manifest:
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


def load_bundle(folder: StoragePath) -> Bundle:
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


def read_training_keys(folder: StoragePath) -> DataFrame:
    if (folder / _KEYS).exists():
        keys = folder.spark.read.schema("key long, content long").parquet((folder / _KEYS).path)
        if (count := keys.count()) == read_manifest(folder).training_rows:
            return keys.hint("broadcast" if count <= BROADCAST_KEYS else "shuffle_hash")
    raise _damaged(folder, _KEYS)


def _damaged(folder: StoragePath, part: str) -> BadInput:
    return BadInput(
        f"The bundle {folder} is damaged: {part} is missing, cut short or altered. "
        "Restore it, or train again."
    )

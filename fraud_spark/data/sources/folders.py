"""Which of the files under a path are the table."""

import re
from collections.abc import Sequence

from fraud_spark.errors import BadInput
from fraud_spark.runtime.listing import File

_COMPRESSED = r"\.(?:gz|gzip|bz2|zst|zstd|lz4|snappy|deflate)"
_PARQUET = r"\.(?:parquet|parq|pq)"
_DATA_ENDING = rf"(?:(?:{_COMPRESSED})?{_PARQUET}|\.(?:csv|tsv|txt|dat|psv))"
_DATA_NAME = re.compile(rf"(.+?){_DATA_ENDING}({_COMPRESSED})?", re.IGNORECASE)
_CSV_NAME = re.compile(rf"\.(csv|tsv)({_COMPRESSED})?$", re.IGNORECASE)
_CSV_PIECE = re.compile(rf"\.(csv|tsv)[._-]\d[\d_-]*({_COMPRESSED})?$", re.IGNORECASE)
_BACKUP = re.compile(
    r"(~|[._-](bak|backup|old|orig|copy)|\.(save|te?mp|part|partial|filepart|crdownload))"
    rf"\d*({_COMPRESSED})?$",
    re.IGNORECASE,
)


def is_compressed(file: File) -> bool:
    return bool(re.search(f"{_COMPRESSED}$", file.name))


def is_named_parquet(file: File) -> bool:
    return bool(re.search(f"{_PARQUET}$", file.name, re.IGNORECASE))


def without_backups(files: Sequence[File]) -> list[File]:
    """Nor files that are still being written, unless all are named so."""
    return [file for file in files if not _BACKUP.search(file.name)] or list(files)


def named_csv(files: Sequence[File]) -> list[File]:
    """Those named as CSV, or as its numbered pieces. All, if none is."""
    named = [f for f in files if _CSV_NAME.search(f.name) or _CSV_PIECE.search(f.name)]
    return named or list(files)


def without_copies(files: Sequence[File]) -> list[File]:
    """One of the files of a folder whose names differ only in their endings."""
    originals: dict[tuple[str, str], File] = {}
    for file in sorted(files, key=lambda f: (not is_named_parquet(f), is_compressed(f), f.name)):
        name = _DATA_NAME.fullmatch(file.name)
        originals.setdefault((file.folder, name[1] if name else _uncompressed_name(file)), file)
    kept = set(originals.values())

    def extends_another(file: File) -> bool:
        endings = re.finditer(
            rf"{_DATA_ENDING}(?:{_COMPRESSED})?(?=[\W_])", file.name, re.IGNORECASE
        )
        return any(
            originals.get((file.folder, file.name[: e.start()]), file) != file for e in endings
        )

    return [file for file in files if file in kept and not extends_another(file)]


def check_partitions(files: Sequence[File], path: str) -> None:
    """Spark would pass over a file that lies beside the `key=value` folders, in silence."""
    keys = max((file.partition_keys for file in files), key=len)
    if stray := next((file for file in files if file.partition_keys != keys), None):
        folders = "/".join(f"{key}=..." for key in keys)
        raise BadInput(
            f"{path} keeps its rows in {folders} folders, but {stray.path} is not in one. Move it "
            "into its folder, or out of the table."
        )


def _uncompressed_name(file: File) -> str:
    return re.sub(f"{_COMPRESSED}$", "", file.name)

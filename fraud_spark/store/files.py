"""Small files on any file system that Hadoop knows."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import uuid4

from pyspark.sql import SparkSession

from fraud_spark.errors import FraudSparkError


@dataclass(frozen=True)
class Place:
    """A file or folder, whether or not it exists."""

    spark: SparkSession
    path: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", os.path.expanduser(self.path))

    def __truediv__(self, name: str) -> "Place":
        return Place(self.spark, f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path

    @property
    def uri(self) -> str:
        return str(self._system.makeQualified(self._path).toString())

    @property
    def name(self) -> str:
        """The same for every spelling of this place, and free of any password in it."""
        return re.sub(r"^(\w+://)[^/:@]*:[^/@]*@", r"\1", self.uri).removeprefix("file:")

    def exists(self) -> bool:
        return bool(self._system.exists(self._path))

    def is_folder(self) -> bool:
        return bool(self._system.isDirectory(self._path))

    def matches(self) -> bool:
        """Whether it exists, or is a pattern that some file fits."""
        return self.exists() or bool(self._system.globStatus(self._path))

    def names(self) -> list[str]:
        if not self.exists():
            return []
        return sorted(status.getPath().getName() for status in self._system.listStatus(self._path))

    def modification_times(self) -> dict[str, float]:
        """Of what is in this folder, in seconds since the epoch."""
        found = self._system.listStatus(self._path)
        return {one.getPath().getName(): one.getModificationTime() / 1000 for one in found}

    def is_same(self, other: "Place") -> bool:
        """Whether these are two spellings of one place, or links to it."""
        if self.uri.startswith("file:") and other.uri.startswith("file:"):
            with suppress(OSError):
                return os.path.samefile(self.name, other.name)
        return self.name == other.name

    def delete(self) -> None:
        """A file, if it is there."""
        self._system.delete(self._path, False)

    def read(self, most: int = 2**31 - 1) -> bytes:
        size = min(most, self._system.getFileStatus(self._path).getLen())
        stream = self._system.open(self._path)
        try:
            return bytes(self._jvm.org.apache.commons.io.IOUtils.toByteArray(stream, size))
        finally:
            stream.close()

    def write(self, content: bytes) -> None:
        """Readers see the whole file or none. It must not exist yet."""
        draft = self._path.suffix(f".{uuid4().hex}.part")
        self._fill(draft, content)
        if not self._system.rename(draft, self._path):
            raise FraudSparkError(f"Could not write {self.path}.")

    def replace(self, content: bytes) -> None:
        """For a file that can be made again. Fails on a folder, which it must never delete."""
        self._fill(self._path, content)

    def _fill(self, path: Any, content: bytes) -> None:
        stream = self._system.create(path, True)
        try:
            stream.write(content)
        finally:
            stream.close()

    @property
    def _jvm(self) -> Any:
        return self.spark.sparkContext._jvm

    @property
    def _path(self) -> Any:
        return self._jvm.org.apache.hadoop.fs.Path(self.path)

    @cached_property
    def _system(self) -> Any:
        system = self._path.getFileSystem(self.spark._jsparkSession.sessionState().newHadoopConf())
        # A local disk would otherwise get a hidden checksum file beside each of ours.
        return system.getRawFileSystem() if system.getScheme() == "file" else system

"""Files and folders on any file system that Hadoop knows."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import uuid4

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from fraud_spark.errors import FraudSparkError


@dataclass(frozen=True)
class StoragePath:
    """A file or folder, whether or not it exists."""

    spark: SparkSession
    path: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", os.path.expanduser(self.path))

    def __truediv__(self, name: str) -> "StoragePath":
        return StoragePath(self.spark, f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path

    @property
    def uri(self) -> str:
        return str(self.file_system.makeQualified(self.hadoop_path).toString())

    @property
    def name(self) -> str:
        """The same for every spelling of this place, and free of any password in it."""
        return re.sub(r"^(\w+://)[^/:@]*:[^/@]*@", r"\1", self.uri).removeprefix("file:")

    def exists(self) -> bool:
        return bool(self.file_system.exists(self.hadoop_path))

    def is_folder(self) -> bool:
        return bool(self.file_system.isDirectory(self.hadoop_path))

    def is_delta_table(self) -> bool:
        return self.is_folder() and (self / "_delta_log").exists()

    def delta_table_above(self) -> str | None:
        """The Delta table that this qualified folder is, or lies in."""
        folder = self.path
        if folder.startswith("file:"):
            folder = f"file:{os.path.realpath(folder.removeprefix('file:'))}"
        with suppress(Py4JJavaError):  # A user may have no rights above their own folder.
            while "/" in folder and not folder.endswith(("/", ":")):
                if self.file_system.exists(
                    StoragePath(self.spark, f"{folder}/_delta_log").hadoop_path
                ):
                    return folder
                folder = folder.rpartition("/")[0]
        return None

    def matches(self) -> bool:
        """Whether it exists, or is a pattern that some file fits."""
        return self.exists() or bool(self.file_system.globStatus(self.hadoop_path))

    def names(self) -> list[str]:
        if not self.exists():
            return []
        return sorted(
            status.getPath().getName() for status in self.file_system.listStatus(self.hadoop_path)
        )

    def last_delta_commit(self) -> int:
        """Of the Delta table here, or -1 before its first."""
        if not (log := self / "_delta_log").exists():
            return -1
        # As one text, since each of thousands of entries would take three calls into Java.
        apache = self.jvm.org.apache
        # Without a filter, S3 gives an array of its own type, which py4j cannot pass on.
        commits = self.file_system.listStatus(
            log.hadoop_path, apache.hadoop.fs.GlobFilter("*.json")
        )
        paths = apache.hadoop.fs.FileUtil.stat2Paths(commits)
        listed = apache.commons.lang3.ArrayUtils.toString(paths)
        return max(map(int, re.findall(r"/_delta_log/(\d{20})\.json[,}]", listed)), default=-1)

    def modification_times(self) -> dict[str, float]:
        """Of what is in this folder, in seconds since the epoch."""
        files = self.file_system.listStatus(self.hadoop_path)
        return {file.getPath().getName(): file.getModificationTime() / 1000 for file in files}

    def is_same(self, other: "StoragePath") -> bool:
        """Whether these are two spellings of one place, or links to it."""
        if self.uri.startswith("file:") and other.uri.startswith("file:"):
            with suppress(OSError):
                return os.path.samefile(self.name, other.name)
        return self.name == other.name

    def delete(self) -> None:
        """A file, if it is there."""
        self.file_system.delete(self.hadoop_path, False)

    def delete_folder(self) -> None:
        self.file_system.delete(self.hadoop_path, True)

    def read_end(self, most: int) -> bytes:
        """The last bytes, as they are stored."""
        size = self.file_system.getFileStatus(self.hadoop_path).getLen()
        stream = self.file_system.open(self.hadoop_path)
        try:
            stream.seek(max(0, size - most))
            return bytes(self.jvm.org.apache.commons.io.IOUtils.toByteArray(stream))
        finally:
            stream.close()

    def read(self, most: int = 2**31 - 1) -> bytes:
        """The first bytes, decompressed as Spark will decompress them."""
        apache, stream = self.jvm.org.apache, self.file_system.open(self.hadoop_path)
        try:
            codecs = apache.hadoop.io.compress.CompressionCodecFactory(self.hadoop_settings)
            if codec := codecs.getCodec(self.hadoop_path):
                stream = codec.createInputStream(stream)
            bounded = apache.commons.io.input.BoundedInputStream(stream, most)
            return bytes(apache.commons.io.IOUtils.toByteArray(bounded))
        finally:
            stream.close()

    def write(self, content: bytes) -> None:
        """Readers see the whole file or none. It must not exist yet."""
        draft = self.hadoop_path.suffix(f".{uuid4().hex}.part")
        self._fill(draft, content)
        if not self.file_system.rename(draft, self.hadoop_path):
            raise FraudSparkError(f"Could not write {self.path}.")

    def replace(self, content: bytes) -> None:
        """For a file that can be made again. Fails on a folder, which it must never delete."""
        self._fill(self.hadoop_path, content)

    def _fill(self, path: Any, content: bytes) -> None:
        stream = self.file_system.create(path, True)
        try:
            stream.write(content)
        finally:
            stream.close()

    @property
    def jvm(self) -> Any:
        return self.spark.sparkContext._jvm

    @property
    def hadoop_path(self) -> Any:
        return self.jvm.org.apache.hadoop.fs.Path(self.path)

    @cached_property
    def hadoop_settings(self) -> Any:
        return self.spark._jsparkSession.sessionState().newHadoopConf()

    @cached_property
    def file_system(self) -> Any:
        system = self.hadoop_path.getFileSystem(self.hadoop_settings)
        # A local disk would otherwise get a hidden checksum file beside each of ours.
        return system.getRawFileSystem() if system.getScheme() == "file" else system

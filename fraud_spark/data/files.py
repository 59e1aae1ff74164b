"""Lists files and reads their first bytes, on any file system that Hadoop knows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession


@dataclass(frozen=True)
class File:
    path: str
    size: int
    folders: tuple[str, ...]
    """The folders between the path that was asked for and this file."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def partitioned(self) -> bool:
        return any("=" in folder for folder in self.folders)


class Files:
    def __init__(self, spark: SparkSession) -> None:
        context: Any = spark.sparkContext
        self._apache = context._jvm.org.apache
        self._settings = spark._jsparkSession.sessionState().newHadoopConf()
        self._path = self._apache.hadoop.fs.Path
        self._codecs = self._apache.hadoop.io.compress.CompressionCodecFactory(self._settings)
        self._io = self._apache.commons.io

    def exists(self, path: str) -> bool:
        return bool(self._system(path).exists(self._path(path)))

    def is_delta(self, path: str) -> bool:
        system = self._system(path)
        return bool(system.isDirectory(self._path(path))) and self.exists(f"{path}/_delta_log")

    def qualified(self, path: str) -> str:
        return str(self._system(path).makeQualified(self._path(path)).toString())

    def under(self, path: str) -> Iterator[File]:
        """The files with content that a file name, a folder or a glob stands for, lazily."""
        system = self._system(path)
        pattern = literal(path) if self.exists(path) else path
        for status in system.globStatus(self._path(pattern)) or ():
            yield from self._walk(system, status, ())

    def head(self, file: File, size: int) -> bytes:
        """The first bytes, decompressed as Spark will decompress them."""
        path = self._path(file.path)
        stream = self._system(file.path).open(path)
        try:
            if packed := self._codecs.getCodec(path):
                stream = packed.createInputStream(stream)
            bounded = self._io.input.BoundedInputStream(stream, size)
            return bytes(self._io.IOUtils.toByteArray(bounded))
        finally:
            stream.close()

    def parquet_schema(self, path: str) -> str:
        """The schema in the footer, which says more about timestamps than Spark passes on."""
        return str(self._footer_schema(path).toString())

    def parquet_columns(self, path: str) -> list[str]:
        return [column.getName() for column in self._footer_schema(path).getFields()]

    def _footer_schema(self, path: str) -> Any:
        parquet = self._apache.parquet.hadoop
        source = parquet.util.HadoopInputFile.fromPath(self._path(path), self._settings)
        reader = parquet.ParquetFileReader.open(source)
        try:
            return reader.getFileMetaData().getSchema()
        finally:
            reader.close()

    def _system(self, path: str) -> Any:
        return self._path(path).getFileSystem(self._settings)

    def _walk(self, system: Any, status: Any, folders: tuple[str, ...]) -> Iterator[File]:
        if not status.isDirectory():
            if size := status.getLen():
                yield File(status.getPath().toString(), size, folders)
            return
        children = {c.getPath().getName(): c for c in system.listStatus(status.getPath())}
        for name, child in sorted(children.items()):
            if "=" in name or not name.startswith(("_", ".")):
                inner = (*folders, name) if child.isDirectory() else folders
                yield from self._walk(system, child, inner)


def literal(path: str) -> str:
    """The path with nothing left in it that Spark would take for a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)

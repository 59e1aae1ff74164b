"""Lists files and reads their first bytes, on any file system that Hadoop knows."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from fraud_spark import session

_THREADS = 16
_FOLDERS_PER_CALL = 32
_FOOTERS_PER_CALL = 500
_SEPARATOR = "\0"


@dataclass(frozen=True)
class File:
    path: str
    size: int
    root: str
    """The file or folder that was asked for, or that the glob matched."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def partition_keys(self) -> tuple[str, ...]:
        """Of the `key=value` folders between the root and this file."""
        folders = self.path.removeprefix(self.root).split("/")[:-1]
        return tuple(folder.partition("=")[0] for folder in folders if "=" in folder)


class Files:
    """A call to Java is slow, so what concerns many files is done there, a list at a time."""

    def __init__(self, spark: SparkSession) -> None:
        context: Any = spark.sparkContext
        self._java, self._apache = context._jvm.java, context._jvm.org.apache
        self._settings = spark._jsparkSession.sessionState().newHadoopConf()
        self._settings.setIfUnset("parquet.metadata.read.parallelism", str(2 * _THREADS))
        self._path = self._apache.hadoop.fs.Path
        self._codecs = self._apache.hadoop.io.compress.CompressionCodecFactory(self._settings)
        self._io = self._apache.commons.io
        self._collections = self._apache.commons.collections4
        self._statuses = self._java.util.concurrent.ConcurrentHashMap()

    def exists(self, path: str) -> bool:
        return bool(self._system(path).exists(self._path(path)))

    def is_delta(self, path: str) -> bool:
        system = self._system(path)
        return bool(system.isDirectory(self._path(path))) and self.exists(f"{path}/_delta_log")

    def delta_table_over(self, folders: Iterable[str]) -> str | None:
        """The Delta table that one of these qualified folders is, or lies in."""
        seen = set()
        for folder in folders:
            if folder.startswith("file:"):
                folder = f"file:{os.path.realpath(folder.removeprefix('file:'))}"
            while folder not in seen and "/" in folder and not folder.endswith(("/", ":")):
                seen.add(folder)
                try:
                    if self.exists(f"{folder}/_delta_log"):
                        return folder
                except Py4JJavaError:  # A user may have no rights above their own folder.
                    break
                folder = folder.rpartition("/")[0]
        return None

    def qualified(self, path: str) -> str:
        return str(self._system(path).makeQualified(self._path(path)).toString())

    def under(self, path: str) -> list[File]:
        """The files that a file name, a folder or a glob stands for, less the hidden ones."""
        system = self._system(path)
        matches = system.globStatus(self._path(literal(path) if self.exists(path) else path))
        level = [] if matches is None else self._entries(matches)
        level = [entry for entry in level if not _is_hidden(entry[0])] or level
        roots, files = {own.removesuffix("/"): own for own, _ in level}, []
        while level:
            files += [File(own, size, roots[own]) for own, size in level if size is not None]
            folders = [own for own, size in level if size is None]
            calls = [partial(self._children, system, s) for s in _split(folders, _FOLDERS_PER_CALL)]
            children = chain(*session.side_by_side(calls, _THREADS))
            level = [entry for entry in children if not _is_hidden(entry[0])]
            roots |= {own: roots[own.rpartition("/")[0]] for own, _ in level}
        return sorted(files, key=lambda file: file.path.split("/"))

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

    def parquet_schemas(self, files: Sequence[File]) -> Iterator[str]:
        """For each file from `under`, the schema in its footer, which says more than Spark's."""
        by_path = self._collections.TransformerUtils.mapTransformer(self._statuses)
        read = self._apache.parquet.hadoop.ParquetFileReader.readAllFootersInParallel
        for paths in _split([file.path for file in files], _FOOTERS_PER_CALL):
            statuses = self._collect(self._list(self._array(paths)), by_path)
            footers = read(self._settings, statuses, True)
            getters = "getParquetMetadata", "getFileMetaData", "getSchema", "toString"
            schemas = self._each(footers, *getters)
            texts = self._texts(self._java.util.LinkedHashSet(schemas))
            yield from texts * len(paths) if len(texts) == 1 else self._texts(schemas)

    def _system(self, path: str) -> Any:
        return self._path(path).getFileSystem(self._settings)

    def _children(self, system: Any, folders: Sequence[str]) -> list[tuple[str, int | None]]:
        paths = self._apache.hadoop.util.StringUtils.stringToPath(self._array(folders))
        return self._entries(system.listStatus(paths))

    def _entries(self, array: Any) -> list[tuple[str, int | None]]:
        """Each path with its size, or None for a folder."""
        if not len(array):
            return []
        statuses = self._list(array)
        path_of = self._getter("getPath", "toString")
        self._collections.MapUtils.populateMap(self._statuses, statuses, path_of)
        paths, sizes, are_folders = (
            self._texts(self._each(statuses, getter, "toString"))
            for getter in ("getPath", "getLen", "isDirectory")
        )
        return [
            (path, None if is_folder == "true" else int(size))
            for path, size, is_folder in zip(paths, sizes, are_folders, strict=True)
        ]

    def _getter(self, *methods: str) -> Any:
        transformers, steps = self._collections.TransformerUtils, self._java.util.ArrayList()
        for method in methods:
            steps.add(transformers.invokerTransformer(method))
        return transformers.chainedTransformer(steps)

    def _collect(self, items: Any, transformer: Any) -> Any:
        return self._collections.CollectionUtils.collect(items, transformer)

    def _each(self, items: Any, *methods: str) -> Any:
        return self._collect(items, self._getter(*methods))

    def _texts(self, strings: Any) -> list[str]:
        return str(self._java.lang.String.join(_SEPARATOR, strings)).split(_SEPARATOR)

    def _list(self, array: Any) -> Any:
        iterators = self._collections.IteratorUtils
        return iterators.toList(iterators.getIterator(array))

    def _array(self, texts: Sequence[str]) -> Any:
        return self._java.util.regex.Pattern.compile(_SEPARATOR).split(_SEPARATOR.join(texts))


def literal(path: str) -> str:
    """The path with nothing left in it that Spark would take for a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def _is_hidden(path: str) -> bool:
    """By Spark's rule."""
    name = path.rpartition("/")[2]
    is_marked = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return is_marked or name.endswith("._COPYING_")


def _split(items: Sequence[str], size: int) -> list[Sequence[str]]:
    return [items[start : start + size] for start in range(0, len(items), size)]

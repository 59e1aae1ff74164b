"""Lists the files under a StoragePath, and reads their Parquet footers, in bulk."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from fraud_spark.runtime.storage import StoragePath
from fraud_spark.runtime.threads import run_parallel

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


class FileListing:
    """A call to Java is slow, so what concerns many files is done there, a list at a time."""

    def __init__(self, path: StoragePath) -> None:
        self._path, self._java, self._apache = path, path.jvm.java, path.jvm.org.apache
        self._collections = self._apache.commons.collections4
        self._statuses = self._java.util.concurrent.ConcurrentHashMap()

    def files(self) -> list[File]:
        """Those that a file name, a folder or a glob stands for, less the hidden ones."""
        path = self._path
        pattern = StoragePath(path.spark, literal(path.path)) if path.exists() else path
        matches = path.file_system.globStatus(pattern.hadoop_path)
        level = [] if matches is None else self._entries(matches)
        level = [entry for entry in level if not _is_hidden(entry[0])] or level
        roots, files = {uri.removesuffix("/"): uri for uri, _ in level}, []
        while level:
            files += [File(uri, size, roots[uri]) for uri, size in level if size is not None]
            folders = [uri for uri, size in level if size is None]
            calls = [partial(self._children, s) for s in _split(folders, _FOLDERS_PER_CALL)]
            children = chain(*run_parallel(calls, _THREADS))
            level = [entry for entry in children if not _is_hidden(entry[0])]
            roots |= {uri: roots[uri.rpartition("/")[0]] for uri, _ in level}
        return sorted(files, key=lambda file: file.path.split("/"))

    def parquet_schemas(self, files: Sequence[File]) -> Iterator[str]:
        """For each file from `files`, the schema in its footer, which says more than Spark's."""
        settings = self._path.hadoop_settings
        settings.setIfUnset("parquet.metadata.read.parallelism", str(2 * _THREADS))
        by_path = self._collections.TransformerUtils.mapTransformer(self._statuses)
        read = self._apache.parquet.hadoop.ParquetFileReader.readAllFootersInParallel
        for paths in _split([file.path for file in files], _FOOTERS_PER_CALL):
            statuses = self._collect(self._list(self._array(paths)), by_path)
            footers = read(settings, statuses, True)
            getters = "getParquetMetadata", "getFileMetaData", "getSchema", "toString"
            schemas = self._each(footers, *getters)
            texts = self._texts(self._java.util.LinkedHashSet(schemas))
            yield from texts * len(paths) if len(texts) == 1 else self._texts(schemas)

    def _children(self, folders: Sequence[str]) -> list[tuple[str, int | None]]:
        paths = self._apache.hadoop.util.StringUtils.stringToPath(self._array(folders))
        return self._entries(self._path.file_system.listStatus(paths))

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

"""Reads fitted trees out of the JVM, where Python has no view of their nodes."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from pyspark import SparkContext

NodeFields = dict[str, Any]
"""A node's fields under their Scala names, with its children nested in it."""


def spark_ml_roots(model: Any) -> Iterator[NodeFields]:
    """Of a Spark ML forest or boosted model."""
    return _fields(tree.rootNode() for tree in model._java_obj.trees())


def isolation_forest_roots(model: Any) -> Iterator[NodeFields]:
    """Of the JVM's model, as SynapseML fits it."""
    return _fields(tree.node() for tree in model.getInnerModel().isolationTrees())


def _fields(roots: Iterable[Any]) -> Iterator[NodeFields]:
    """A tree at a time, by Spark's own Jackson: py4j would make a round trip for every field."""
    jackson = SparkContext._jvm.com.fasterxml.jackson  # type: ignore[union-attr]
    accessor = jackson.annotation.PropertyAccessor
    visibility = getattr(jackson.annotation, "JsonAutoDetect$Visibility")
    mapper = jackson.databind.ObjectMapper()
    mapper.setVisibility(accessor.ALL, visibility.NONE)
    mapper.setVisibility(accessor.FIELD, visibility.ANY)
    return (json.loads(mapper.writeValueAsString(root)) for root in roots)

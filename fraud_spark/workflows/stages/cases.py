"""Groups alerts into cases: the connected components of alerts and the values that they share."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.na_values import NO_ENTITY

CASE, CASE_ALERTS = "case", "case_alerts"


def entity_of(queue: DataFrame, name: str) -> Column:
    """As text, and null where the value is missing or a placeholder."""
    return F.expr(sql.entity(sql.as_text(sql.quoted(name), queue.schema[name].dataType), NO_ENTITY))


def with_cases(
    queue: DataFrame, columns: Sequence[str], same_entities: Sequence[Sequence[str]] = ()
) -> DataFrame:
    """Each alert with the number and size of its case. Case 1 has the riskiest alert.

    Card 7 is not device 7, so two columns share values only if they are roles of one entity.
    """
    kinds = {role: roles[0] for roles in same_entities for role in roles}
    values = [(kinds.get(name, name), entity_of(queue, name)) for name in columns]
    keys = (F.when(value.isNotNull(), F.xxhash64(F.lit(kind), value)) for kind, value in values)
    links = queue.select("id", "score", F.array_compact(F.array(*keys)).alias("keys"))
    # A chain can be of any length. One task follows them all, where joins would need a pass a link.
    ranked = links.repartition(1).sortWithinPartitions(F.desc("score"), "id")
    cases = ranked.mapInArrow(_number_cases, f"id string, `{CASE}` long, {CASE_ALERTS} long")
    return cases.join(queue, "id").select(CASE, CASE_ALERTS, *map(sql.quoted, queue.columns))


def _number_cases(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if not (parts := [batch for batch in batches if len(batch)]):
        return
    alerts = pa.Table.from_batches(parts)
    count, keys = len(alerts), alerts["keys"].combine_chunks()
    values, value = np.unique(keys.flatten().to_numpy(), return_inverse=True)
    ends, nodes = (pc.list_parent_indices(keys).to_numpy(), count + value), count + len(values)
    graph = coo_array((np.ones(len(value), bool), ends), shape=(nodes, nodes))
    component = connected_components(graph, directed=False)[1][:count]
    _, first, case, sizes = np.unique(
        component, return_index=True, return_inverse=True, return_counts=True
    )
    number = first.argsort().argsort() + 1
    yield from pa.table(
        {"id": alerts["id"], CASE: number[case], CASE_ALERTS: sizes[case]}
    ).to_batches()

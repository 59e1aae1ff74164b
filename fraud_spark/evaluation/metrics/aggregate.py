"""From scored rows to one summary per key, in one scan and without sorting rows in Spark."""

import json
import pickle
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.metrics.blocks import SCHEMA, UNUSABLE, from_blocks, to_blocks
from fraud_spark.evaluation.metrics.counts import GOOD
from fraud_spark.evaluation.metrics.curve import DEFAULT_POINTS, OperatingPoints
from fraud_spark.evaluation.metrics.summary import (
    RankingSummary,
    merge_summaries,
    summarise,
    summarise_all,
)
from fraud_spark.runtime.frames import checkpoint

DRIVER_BLOCKS = 4096
RANGE_SCORES = 2**20
_MAX_RANGES = 1000


def summarise_by_key(
    scored: DataFrame,
    keys: Sequence[str],
    quantiles: int,
    exact_at: OperatingPoints = DEFAULT_POINTS,
    *,
    driver_blocks: int = DRIVER_BLOCKS,
    range_scores: int = RANGE_SCORES,
) -> dict[tuple[str, ...], RankingSummary]:
    """Up to `driver_blocks` blocks are merged on the driver, and more by ranges of scores."""
    blocks = checkpoint(_blocks(scored, keys))
    # One task reads on until the limit, where a plain limit would try ever more tasks in turn.
    first = blocks.select("key", "layout", "packed").coalesce(1).limit(driver_blocks + 1).collect()
    if len(first) <= driver_blocks:
        summaries = _on_driver(first, quantiles, exact_at)
    else:
        summaries = _by_ranges(blocks, quantiles, exact_at, range_scores)
    if UNUSABLE in summaries:
        raise BadInput(
            f"{summaries[UNUSABLE].total[GOOD]:,.0f} of the rows cannot be measured. Each needs a"
            " finite score, a label of 0 or 1 and, if rows are weighted, a finite weight of 0 or"
            " more. Correct them or filter them out."
        )
    return {tuple(json.loads(key)): summary for key, summary in summaries.items()}


def _blocks(scored: DataFrame, keys: Sequence[str]) -> DataFrame:
    aliases = [f"key_{number}" for number in range(len(keys))]
    extras = [name for name in (names.AMOUNT, names.WEIGHT) if name in scored.columns]
    rows = scored.select(
        *(
            F.coalesce(F.col(key).cast("string"), F.lit("")).alias(alias)
            for key, alias in zip(keys, aliases, strict=True)
        ),
        *(F.col(name).cast("double").alias(name) for name in (names.SCORE, *extras)),
        names.LABEL,
    )
    return rows.mapInArrow(lambda batches: to_blocks(batches, aliases), SCHEMA)


def _on_driver(
    blocks: Sequence[tuple], quantiles: int, exact_at: OperatingPoints
) -> dict[str, RankingSummary]:
    by_key = defaultdict(list)
    for key, layout, packed in blocks:
        by_key[key].append((layout, packed))
    return {
        key: summarise_all(from_blocks(*zip(*group, strict=True)), quantiles, exact_at)
        for key, group in by_key.items()
    }


def _by_ranges(
    blocks: DataFrame, quantiles: int, exact_at: OperatingPoints, range_scores: int
) -> dict[str, RankingSummary]:
    overlap = (F.col("floor") < F.col("upper")) & (F.col("ceiling") > F.col("lower"))
    summaries = (
        blocks.join(F.broadcast(_ranges(blocks, range_scores)), "key", "inner")
        .where(overlap)
        .groupBy("key", "lower")
        .applyInPandas(
            lambda group: _summarise_range(group, quantiles, exact_at), "key string, summary binary"
        )
    )
    by_key = defaultdict(list)
    for key, summary in summaries.collect():
        by_key[key].append(pickle.loads(summary))
    return {key: merge_summaries(group, exact_at) for key, group in by_key.items()}


def _ranges(blocks: DataFrame, range_scores: int) -> DataFrame:
    """Ranges of about equal size that cover each key's scores. No result depends on the cuts."""
    shares = ", ".join(f"{step / _MAX_RANGES}D" for step in range(1, _MAX_RANGES))
    spread = blocks.groupBy("key").agg(
        (F.ceil(F.sum("size") / range_scores) / _MAX_RANGES).alias("pace"),
        F.percentile_approx("sample", F.expr(f"array({shares})")).alias("percentiles"),
    )
    pace = F.col("pace")
    cuts = F.array_distinct(
        F.filter("percentiles", lambda _, i: F.floor((i + 1) * pace) > F.floor(i * pace))
    )
    bounds = F.arrays_zip(
        F.concat(F.array(F.lit(-np.inf)), cuts).alias("lower"),
        F.concat(cuts, F.array(F.lit(np.inf))).alias("upper"),
    )
    return spread.select("key", F.inline(bounds).alias("lower", "upper"))


def _summarise_range(
    blocks: pd.DataFrame, quantiles: int, exact_at: OperatingPoints
) -> pd.DataFrame:
    key, lower, upper = blocks.iloc[0][["key", "lower", "upper"]]
    counts = from_blocks(blocks["layout"], blocks["packed"])
    first, stop = np.count_nonzero(counts.score >= upper), np.count_nonzero(counts.score >= lower)
    if first == stop:
        return pd.DataFrame(columns=["key", "summary"])
    one_per_run = blocks[blocks["ceiling"] >= upper]
    above = np.stack(one_per_run["above"]).sum(axis=0) + counts.sums[:, :first].sum(axis=1)
    total = np.stack(one_per_run["total"]).sum(axis=0)
    summary = summarise(counts[first:stop], above, total, quantiles, exact_at)
    return pd.DataFrame({"key": [key], "summary": [pickle.dumps(summary)]})

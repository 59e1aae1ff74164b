"""Card precision@k, as the Fraud Detection Handbook (Le Borgne et al.) defines it.

Each day, cards are ranked by their highest score, and the metric is the share of the top k that
had a fraud that day. A card that is caught leaves the later days.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from fraud_spark.evaluation.metrics.precision_at_k import DailyPrecision, days_in
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import DAY
from fraud_spark.names import CARD, LABEL

MAX_CANDIDATES = 2_000_000


def card_precision_by_day(
    rows: DataFrame, scores: Sequence[str], k: int, part: Column, period: Column
) -> DailyPrecision | None:
    """None if too many cards would have to be read."""
    cards = (
        rows.where(F.col(CARD).isNotNull() & F.col(DAY).isNotNull())
        .select(part.alias("part"), F.xxhash64(CARD).alias("card"), DAY, LABEL, *scores)
        .repartition("card")
        .groupBy("part", "card", DAY)
        .agg(F.max(LABEL).alias("fraud"), F.array(*map(F.max, scores)).alias("scores"))
    )
    first_fraud = F.min(F.when(F.col("fraud") == 1, F.col(DAY))).over(
        Window.partitionBy("part", "card")
    )
    # A card with no earlier fraud cannot have left, so none ranked below k of them matters.
    stays = F.coalesce(first_fraud >= F.col(DAY), F.lit(True)).cast("int")
    by_model = cards.withColumn("stays", stays).select(
        "*", F.posexplode("scores").alias("model", "score")
    )
    ranking = Window.partitionBy("part", "model", DAY).orderBy(F.desc("score"), "card")
    ahead = F.sum("stays").over(ranking.rowsBetween(Window.unboundedPreceding, 0)) - F.col("stays")
    candidates = (
        by_model.withColumn("ahead", ahead)
        .where(F.col("ahead") < k)
        .withColumns({"period": period, "day": F.unix_date(DAY)})
        .select("part", "model", "day", "period", "score", "card", "fraud")
        .limit(MAX_CANDIDATES + 1)
        .toPandas()
    )
    return _replay(candidates, k) if len(candidates) <= MAX_CANDIDATES else None


def card_precision(
    daily: DailyPrecision | None, key: tuple[str, int], period: str
) -> dict[str, Metric]:
    if daily is None:
        metric = Metric(None, note=f"needs over {MAX_CANDIDATES:,} card-days; lower alerts.k")
    elif values := days_in(daily, key, period):
        metric = Metric(fmean(values))
    else:
        metric = Metric(None, note="no row has both a time and a card that is not yet caught")
    return {"card_precision_at_k": metric}


def _replay(candidates: pd.DataFrame, k: int) -> DailyPrecision:
    ranked = candidates.sort_values(["score", "card"], ascending=[False, True])
    cards, frauds, periods = (ranked[name].tolist() for name in ("card", "fraud", "period"))
    daily: DailyPrecision = defaultdict(list)
    caught: dict[tuple[str, int], set[int]] = defaultdict(set)
    days = ranked.groupby(["part", "model", "day"]).indices
    for (part, model, _), positions in sorted(days.items()):
        top = [at for at in positions if cards[at] not in caught[part, model]][:k]
        hits = {cards[at] for at in top if frauds[at]}
        caught[part, model] |= hits
        if top:
            daily[part, model].append((periods[top[0]], len(hits) / len(top)))
    return daily

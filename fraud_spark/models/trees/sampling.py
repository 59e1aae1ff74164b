"""What boosted trees do to their own fitting rows. Held-out rows stay as they are."""

from dataclasses import replace

from pyspark.sql import functions as F

from fraud_spark.config.periods import seconds
from fraud_spark.errors import BadInput
from fraud_spark.features.columns import fit_weight
from fraud_spark.features.preprocessing.resampling import of_class, weighted
from fraud_spark.features.sample import hash_sample
from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.names import DAYS, FITTING


def sample_majority(training: TrainingSet, share: float) -> TrainingSet:
    """Each kept row of the commoner class stands for those dropped."""
    size = training.counts
    majority, kept = int(size.bad > size.minority), round((size.rows - size.minority) * share)
    rows = training.rows.where(~of_class(majority) | hash_sample(share, training.seed, "majority"))
    rows = weighted(rows, F.when(of_class(majority), 1 / share).otherwise(1.0))
    return replace(
        training, rows=rows, size=size.minority + kept, bad=kept if majority else size.bad
    )


def weigh_by_recency(training: TrainingSet, half_life: str) -> TrainingSet:
    """The total weight stays, so that penalties and leaf sizes keep their meaning."""
    if DAYS not in training.rows.columns:
        raise BadInput("half_life needs columns.time, the time of each event.")
    rows, weight = training.fitting_rows, fit_weight(training.rows)
    hours = F.percentile(F.ceil(F.col(DAYS) * 24), [0.01, 0.99])
    last, (early, late) = rows.agg(F.max(DAYS), hours).collect()[0]
    # A row that is misdated far into the future would otherwise take all the weight.
    newest = min(last, (late + 0.1 * (late - early)) / 24)
    age = F.greatest(newest - F.col(DAYS), F.lit(0.0))
    decay = F.pow(0.5, age * 86_400 / seconds(half_life))
    mean = rows.agg(F.sum(weight * decay) / F.sum(weight)).collect()[0][0]
    # Single precision drops the rounding by which one order of summing would differ from another.
    factor = (decay / F.lit(mean).cast("float")).cast("float")
    return replace(
        training, rows=weighted(training.rows, F.when(F.col(FITTING), factor).otherwise(1.0))
    )

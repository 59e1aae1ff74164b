"""Changes the balance of the classes among the rows that a model is fitted on."""

from typing import ClassVar

from pydantic import Field
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.features.columns import fit_weight
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.features.sample import hash_sample, hash_uniform
from fraud_spark.inference.transforms.base import ResamplingNote
from fraud_spark.names import FIT_WEIGHT, FITTING, ID, LABEL

MAX_COPIES = 100_000


class Balancing(Step):
    """`ratio` is how many rows of the minority class are wanted for each of the other."""

    uses_labels = True
    changes_rows: ClassVar[bool] = True

    ratio: float = Field(1, gt=0, le=1)

    def shortfall(self, rows: DataFrame) -> tuple[int, int, float]:
        """The minority label, its rows, and how many times more of them `ratio` asks for."""
        counts = rows.agg(*(F.count_if(F.col(LABEL) == label) for label in (0, 1))).collect()[0]
        minority = int(counts[1] <= counts[0])
        size = counts[minority]
        return minority, size, max(1, self.ratio * counts[1 - minority] / size)


def of_class(label: int) -> Column:
    return F.col(FITTING) & (F.col(LABEL) == label)


def weighted(rows: DataFrame, factor: Column) -> DataFrame:
    return rows.withColumn(FIT_WEIGHT, fit_weight(rows) * factor)


def unit_weight(rows: DataFrame, by_class: bool) -> Column:
    """The weight over its mean in these rows, or in those of the same class."""
    label = F.col(LABEL) if by_class else F.lit(0)
    means: dict[int, float] = dict(
        rows.groupBy(label.alias("label")).agg(F.avg(FIT_WEIGHT)).collect()
    )
    mean = F.when(label == 1, means.get(1, 1.0)).otherwise(means.get(0, 1.0))
    return (F.col(FIT_WEIGHT) / mean).cast("float").cast("double")


def _repeat(rows: DataFrame, times: Column, seed: int, purpose: str) -> DataFrame:
    """Each row that many times on average, and each copy with an id of its own."""
    copies = F.array_repeat(F.lit(0), F.floor(hash_uniform(seed, purpose) + times).cast("int"))
    copied = rows.select("*", F.posexplode(copies).alias("_copy", "_zero"))
    number = F.col("_copy") + 1
    copy_id = F.when(number > 1, F.concat_ws("/copy ", ID, number)).otherwise(F.col(ID))
    return copied.withColumn(ID, copy_id).drop("_copy", "_zero")


class Resample(Step):
    """Draws the fitting rows by their weights, for a learner that takes none.

    `by_class` keeps each class's size, so that no rare row is lost to the weight of the common
    ones. Calibration brings the scores back to the weighted rate.
    """

    slot = "resample"
    changes_rows: ClassVar[bool] = True

    by_class: bool

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        times = F.when(F.col(FITTING), unit_weight(rows, self.by_class)).otherwise(1.0)
        even = F.when(F.col(FITTING), 1.0).otherwise(F.col(FIT_WEIGHT))
        return FittedStage(
            ResamplingNote(done="Drew the training rows by their weights"),
            lambda rows: _repeat(rows, times, seed, self.slot).withColumn(FIT_WEIGHT, even),
        )


class Undersample(Balancing):
    slot = "undersample"

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        minority, _, times = self.shortfall(rows)
        kept = ~of_class(1 - minority) | hash_sample(1 / times, seed, self.slot)
        done = f"Kept {1 / times:.2%} of the training rows of the commoner class"
        return FittedStage(ResamplingNote(done=done), lambda rows: rows.where(kept))


class Oversample(Balancing):
    slot = "oversample"

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        minority, _, times = self.shortfall(rows)
        times = min(times, MAX_COPIES)
        copies = F.when(of_class(minority), times).otherwise(1)
        done = f"Repeated each training row of the rarer class {times:,.1f} times on average"
        note = ResamplingNote(done=done)
        return FittedStage(note, lambda rows: _repeat(rows, copies, seed, self.slot))


class ClassWeights(Balancing):
    slot = "class_weights"
    needs_weights = True

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        minority, _, times = self.shortfall(rows)
        # The mean weight stays 1, so that penalties and leaf sizes keep their meaning.
        unit = (times + self.ratio) / (times * (1 + self.ratio)) if times > 1 else 1.0
        weight = F.when(F.col(LABEL) == minority, times * unit).otherwise(unit)
        done = f"Weighed a training row of the rarer class {times:,.1f} times as much as another"
        factor = F.when(F.col(FITTING), weight).otherwise(1.0)
        return FittedStage(ResamplingNote(done=done), lambda rows: weighted(rows, factor))

"""Changes the balance of the classes among the rows that a model is fitted on."""

from pydantic import Field
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.features.sample import drawn, luck
from fraud_spark.features.steps.base import FittedStage, Recount, Step
from fraud_spark.names import FIT_WEIGHT, FITTING, ID, LABEL

MAX_COPIES = 100_000


class Balancing(Step):
    """`ratio` is how many rows of the rarer class are wanted for each of the other."""

    uses_labels = True

    ratio: float = Field(1, gt=0, le=1)

    @property
    def changes_rows(self) -> bool:
        return True

    def shortfall(self, rows: DataFrame) -> tuple[int, int, float]:
        """The rarer label, its rows, and how many times more of them `ratio` asks for."""
        counts = rows.agg(*(F.count_if(F.col(LABEL) == label) for label in (0, 1))).collect()[0]
        rarer = int(counts[1] <= counts[0])
        return rarer, counts[rarer], max(1, self.ratio * counts[1 - rarer] / counts[rarer])


def of_class(label: int) -> Column:
    return F.col(FITTING) & (F.col(LABEL) == label)


def weighted(rows: DataFrame, factor: Column) -> DataFrame:
    before = F.col(FIT_WEIGHT) if FIT_WEIGHT in rows.columns else F.lit(1.0)
    return rows.withColumn(FIT_WEIGHT, before * factor)


class Undersample(Balancing):
    slot = "undersample"

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        rarer, _, times = self.shortfall(rows)
        kept = ~of_class(1 - rarer) | drawn(1 / times, seed, self.slot)
        done = f"Kept {1 / times:.2%} of the training rows of the commoner class"
        return FittedStage(Recount(done=done), lambda rows: rows.where(kept))


class Oversample(Balancing):
    slot = "oversample"

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        rarer, _, times = self.shortfall(rows)
        times = min(times, MAX_COPIES)
        copies = F.when(of_class(rarer), F.floor(luck(seed, self.slot) + times)).otherwise(1)

        def transform(rows: DataFrame) -> DataFrame:
            copied = rows.withColumn("_copy", F.explode(F.sequence(F.lit(1), copies.cast("int"))))
            own = F.when(F.col("_copy") > 1, F.concat_ws("/copy ", ID, "_copy")).otherwise(
                F.col(ID)
            )
            return copied.withColumn(ID, own).drop("_copy")

        done = f"Repeated each training row of the rarer class {times:,.1f} times on average"
        return FittedStage(Recount(done=done), transform)


class ClassWeights(Balancing):
    slot = "class_weights"

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        rarer, _, times = self.shortfall(rows)
        # The mean weight stays 1, so that penalties and leaf sizes keep their meaning.
        unit = (times + self.ratio) / (times * (1 + self.ratio)) if times > 1 else 1.0
        weight = F.when(F.col(LABEL) == rarer, times * unit).otherwise(unit)
        done = f"Weighed a training row of the rarer class {times:,.1f} times as much as another"
        factor = F.when(F.col(FITTING), weight).otherwise(1.0)
        return FittedStage(Recount(done=done), lambda rows: weighted(rows, factor))

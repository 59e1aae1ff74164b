"""Parts the labelled rows into training, validation and test rows before anything is learned.

Every cut is chosen on the driver from counts by position, where a row's position is its time or,
with no time column, a hash of its id. So the sizes are exact and no cut depends on partitioning.
"""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.periods import Period, Span, TimeUnit, moment, seconds
from fraud_spark.data.labels import label_wait
from fraud_spark.errors import BadInput
from fraud_spark.names import FOLD, ID, LABEL, PART, TIME

MIN_ROWS_PER_CLASS = 10
FEW_EVENTS = 1_000
"""With fewer rows than this in the rarer class, none can be spared: validation is out of fold."""
VALIDATION_EVENTS = 2_000
MAX_VALIDATION_SHARE = 0.2
_BUCKETS = 4_096
_HOUR = 3_600_000_000


@dataclass(frozen=True)
class Size:
    rows: int
    bad: int

    @classmethod
    def of(cls, counts: pd.DataFrame) -> "Size":
        return cls(int(counts["rows"].sum()), int(counts["rows"] @ counts["label"]))

    @property
    def rarer(self) -> int:
        return min(self.bad, self.rows - self.bad)

    def __sub__(self, other: "Size") -> "Size":
        return Size(self.rows - other.rows, self.bad - other.bad)

    def __str__(self) -> str:
        return f"{self.rows:,} rows ({self.bad:,} bad)"


@dataclass(frozen=True)
class Split:
    """`train` includes the validation `folds`: one if it is held out, several if out of fold."""

    train: Size
    test: Size
    folds: list[Size]
    in_train: Column
    in_test: Column
    fold: Column
    span: Span = (None, None)
    test_start: int | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def out_of_fold(self) -> bool:
        return len(self.folds) > 1

    def columns(self) -> dict[str, Column]:
        """Rows on neither side get nulls."""
        labelled = F.col(LABEL).isNotNull()
        train, test = labelled & self.in_train, labelled & self.in_test
        return {PART: F.when(train, "train").when(test, "test"), FOLD: F.when(train, self.fold)}


def split_by_hash(rows: DataFrame, config: Config) -> Split:
    """Each class is cut on its own, so both parts have the table's rate."""
    if config.split.train or isinstance(config.split.test, Period):
        raise BadInput("split gives a range of dates, but there is no columns.time to apply it to.")
    position = _hashed(config.seed)
    counts = _counts(rows, position, position)
    tested = _shares(counts, by_class=True) > 1 - config.split.test
    train, test = counts[~tested], counts[tested]
    _require_both_classes(train, "")
    in_test = _from_on(position, test, by_class=True)
    folds, fold = _folds(train, position, config.split.folds, by_class=True)
    notes = ["With no columns.time the split is random, so it cannot show how the model ages."]
    return Split(Size.of(train), Size.of(test), folds, ~in_test, in_test, fold, notes=notes)


def split_by_time(
    rows: DataFrame, config: Config, extent: tuple[int, int], unit: TimeUnit | None
) -> Split:
    """Test rows come after every training row, and after their labels would have arrived."""
    given, wanted = config.split.train or Period(), config.split.test
    train_span = given.span(config.timezone, unit)
    test_span = wanted.span(config.timezone, unit) if isinstance(wanted, Period) else (None, None)
    setting, wait = _gap(config)
    gap = seconds(wait) * 1_000_000 if wait else 0
    position = F.unix_micros(TIME)
    edges = [edge for edge in (*train_span, *test_span) if edge is not None]
    edges += [edge + step for edge in edges for step in (-gap, gap)]
    width = max(1, min(_HOUR, (extent[1] - extent[0]) // _BUCKETS))
    counts = _counts(rows, position, F.floor(position / width), *(position >= e for e in edges))

    train = _between(counts, train_span)
    test = _test_rows(counts, train, wanted, train_span[1], test_span, gap)
    notes, test_start = [], None
    if len(test):
        test_start = int(test["first"].min())
        ends = (test_span[0] or test_start) - gap
        late = train[train["last"] >= ends]
        train = train[train["first"] < late["first"].min()] if len(late) else train
        if gap:
            notes.append(f"Training stops {wait} before the test part, because of {setting}.")
        if (longer := label_wait(config)) and seconds(longer) * 1_000_000 > gap:
            notes.append(
                f"Labels take {longer} to settle, so the last training labels were not yet known "
                "when the test part began. Remove label_delay to wait for them."
            )
    elif isinstance(wanted, Period):
        raise BadInput("split.test holds no labelled row.")
    elif wanted:
        notes.append("There is no test part: the labelled rows have too few distinct times.")
    way_out = " Test on less (split.test)" + (
        f" or shorten the gap ({setting}: {wait})." if gap else "."
    )
    _require_both_classes(train, way_out if len(test) else "")

    in_train, in_test = _within(position, train), _within(position, test)
    folds, fold = _folds(train, position, config.split.folds, by_class=False)
    if not _usable(folds, Size.of(train)):
        position = _hashed(config.seed)
        by_hash = _counts(rows.where(in_train), position, position)
        folds, fold = _folds(by_hash, position, config.split.folds, by_class=True)
    used = pd.concat([train, test])
    notes[:0] = [
        _dates("Training", train, config),
        *([_dates("Test", test, config)] if len(test) else []),
    ]
    span = int(used["first"].min()), int(used["last"].max()) + 1
    return Split(
        Size.of(train), Size.of(test), folds, in_train, in_test, fold, span, test_start, notes
    )


def _gap(config: Config) -> tuple[str, str | None]:
    """The setting that says how long a label takes, and its value."""
    if config.label_horizon and not config.label_delay:
        return "label_horizon", config.label_horizon
    if config.labels and not config.label_delay:
        return "labels.mature_after", config.labels.mature_after
    return "label_delay", config.label_delay


def _test_rows(
    counts: pd.DataFrame,
    train: pd.DataFrame,
    wanted: float | Period,
    train_until: int | None,
    span: Span,
    gap: int,
) -> pd.DataFrame:
    if isinstance(wanted, Period):
        if train_until is not None and (span[0] is None or train_until > span[0]):
            raise BadInput("split.train must end before split.test begins.")
        return _between(counts, span)
    # A share spares a given training range if there are later rows to test on.
    if train_until is not None:
        later = _between(counts[_shares(counts) > 1 - wanted], (train_until + gap, None))
        if len(later):
            return later
    return train[_shares(train) > 1 - wanted]


def _hashed(seed: int) -> Column:
    return F.pmod(F.xxhash64(F.lit("split"), F.lit(seed), ID), F.lit(_BUCKETS))


def _counts(rows: DataFrame, position: Column, *bucket: Column) -> pd.DataFrame:
    """Labelled rows by bucket and class, each with its bucket's first and last position."""
    keys = [key.alias(f"key{number}") for number, key in enumerate(bucket)]
    counts: pd.DataFrame = (
        rows.where(F.col(LABEL).isNotNull())
        .groupBy(*keys, F.col(LABEL).alias("label"))
        .agg(
            F.count("*").alias("rows"),
            F.min(position).alias("first"),
            F.max(position).alias("last"),
        )
        .toPandas()
    )
    buckets = counts.groupby([f"key{number}" for number in range(len(keys))])
    counts = counts.assign(
        first=buckets["first"].transform("min"), last=buckets["last"].transform("max")
    )
    return counts.sort_values(["first", "label"], ignore_index=True)


def _shares(counts: pd.DataFrame, by_class: bool = False, of_label: int | None = None) -> pd.Series:
    """The share of the rows, or of one class, that come before the middle of each bucket."""
    rows = counts["rows"] if of_label is None else counts["rows"] * (counts["label"] == of_label)
    group = counts["label"] if by_class else np.zeros(len(counts))
    buckets = rows.groupby([group, counts["first"]])
    through = rows.groupby(group).cumsum().groupby([group, counts["first"]]).transform("max")
    return (through - buckets.transform("sum") / 2) / rows.groupby(group).transform("sum")


def _folds(
    train: pd.DataFrame, position: Column, count: int, by_class: bool
) -> tuple[list[Size], Column]:
    """The last rows as one fold or, with few events, `count` runs of rows with equal events."""
    size = Size.of(train)
    shares = _shares(train, by_class, None if by_class else int(size.bad == size.rarer))
    if size.rarer < FEW_EVENTS:
        cuts = [fold / count for fold in range(count)]
        cuts[0] = -1
    else:
        cuts = [1 - min(MAX_VALIDATION_SHARE, VALIDATION_EVENTS / size.rarer)]
    number = sum((shares > cut).astype(int) for cut in cuts) - 1
    reached = (_from_on(position, train[shares > cut], by_class).cast("int") for cut in cuts)
    sizes = [Size.of(train[number == fold]) for fold in range(len(cuts))]
    return sizes, reduce(Column.__add__, reached) - 1


def _usable(folds: list[Size], train: Size) -> bool:
    """Few distinct times can leave a fold without one class, or with most of the rows."""
    most = 0.75 if len(folds) > 1 else 2 * MAX_VALIDATION_SHARE
    return all(
        fold.rarer > 0 and fold.rarer <= most * train.rarer and fold.rows <= 0.9 * train.rows
        for fold in folds
    )


def _between(counts: pd.DataFrame, span: Span) -> pd.DataFrame:
    start, until = span
    return counts[
        counts["first"].between(
            -np.inf if start is None else start, np.inf if until is None else until, "left"
        )
    ]


def _within(position: Column, counts: pd.DataFrame) -> Column:
    if counts.empty:
        return F.lit(False)
    return position.between(int(counts["first"].min()), int(counts["last"].max()))


def _from_on(position: Column, counts: pd.DataFrame, by_class: bool) -> Column:
    """True from the first position in `counts` on."""
    if by_class:
        bad, good = (_from_on(position, counts[counts["label"] == c], False) for c in (1, 0))
        return F.when(F.col(LABEL) == 1, bad).otherwise(good)
    return position >= int(counts["first"].min()) if len(counts) else F.lit(False)


def _require_both_classes(train: pd.DataFrame, way_out: str) -> None:
    size = Size.of(train)
    if size.rarer < MIN_ROWS_PER_CLASS:
        raise BadInput(
            f"The training part has {size.bad:,} bad and {size.rows - size.bad:,} good rows, and "
            f"needs at least {MIN_ROWS_PER_CLASS} of each.{way_out}"
        )


def _dates(part: str, counts: pd.DataFrame, config: Config) -> str:
    first, last = (
        moment(int(t), config.timezone) for t in (counts["first"].min(), counts["last"].max())
    )
    return f"{part} rows run from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}."

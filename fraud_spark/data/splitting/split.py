"""Splits the rows into training and test rows before anything is learned."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.periods import Period, Span, TimeUnit, seconds
from fraud_spark.data.labels.maturity import label_delay_of
from fraud_spark.data.sources import pruning
from fraud_spark.data.splitting.buckets import (
    ClassCounts,
    between,
    count_by_bucket,
    count_by_time,
    from_on,
    hash_bucket,
    shares,
    within,
)
from fraud_spark.data.splitting.folds import (
    MIN_ROWS_PER_CLASS,
    Fold,
    Folds,
    embargo,
    validation_folds,
)
from fraud_spark.errors import CAUTION, BadInput
from fraud_spark.names import FOLD, GIVEN_TEST, LABEL, PART, TIME
from fraud_spark.runtime.clock import shift_time, to_datetime, to_span

_FEWEST_EVENTS_LEFT, _LEAST_SHARE_LEFT = 100, 1 / 3
"""What must remain of the training part for its first look-back to be left out."""
_NO_TIME = "split gives a range of dates, but there is no columns.time to apply it to."


@dataclass(frozen=True)
class Split:
    """The training rows include the validation `folds`: one if it is held out, several if out of
    fold, and none without labels."""

    folds: Folds
    test: ClassCounts
    in_train: Column
    in_test: Column
    span: Span = (None, None)
    test_start: int | None = None
    notes: list[str] = field(default_factory=list)
    warm_up_until: int | None = None
    """Set where earlier rows served only as history."""
    refit: "Split | None" = None
    """Where the saved model is fitted anew: its rows, as a training part with none held out."""

    @property
    def train(self) -> ClassCounts:
        return self.folds.whole

    @property
    def has_labels(self) -> bool:
        return bool(self.folds.sizes)

    @property
    def out_of_fold(self) -> bool:
        return len(self.folds.sizes) > 1

    @property
    def fitted(self) -> ClassCounts:
        """The rows that the tested fit learns from."""
        return self.train - self.folds.sizes[0] if len(self.folds.sizes) == 1 else self.train

    @property
    def refits_on_test(self) -> bool:
        return self.refit is not None and self.refit.train.rows > self.train.rows

    def with_refit(self, rows: Column, size: ClassCounts) -> "Split":
        """Unless the fit that follows out-of-fold validation has all those rows already."""
        if self.out_of_fold and size == self.train:
            return self
        none = ClassCounts(0, 0)
        whole = Split(Folds(F.lit(-1), [none], size), none, rows, F.lit(False), self.span)
        return replace(self, refit=whole)

    def columns(self) -> dict[str, Column]:
        """Rows on neither side get nulls."""
        usable = F.col(LABEL).isNotNull() if self.has_labels else F.lit(True)
        train, test = usable & self.in_train, usable & self.in_test
        part = F.when(train, "train").when(test, "test")
        return {PART: part, FOLD: F.when(train, self.folds.number)}

    def each_fold(self) -> list[Fold]:
        """Over rows that have those columns."""
        return replace(self.folds, number=F.col(FOLD)).each()


def split_unlabelled(
    rows: DataFrame, config: Config, unit: TimeUnit | None, has_time: bool
) -> Split:
    """With no labels there is nothing to test or validate."""
    if config.split.train and not has_time:
        raise BadInput(_NO_TIME)
    wanted = to_span(config.split.train or Period(), config.timezone, unit)
    in_train, time = pruning.within(F.col(TIME), wanted), F.unix_micros(TIME)
    counted = rows.where(in_train).agg(F.count("*"), F.min(time), F.max(time))
    count, first, last = counted.collect()[0]
    if count < 2 * MIN_ROWS_PER_CLASS:
        raise BadInput(
            f"There are {count} rows to train on, and {2 * MIN_ROWS_PER_CLASS} are needed."
        )
    folds = Folds(F.lit(-1), [], ClassCounts(count, 0))
    span = first, None if last is None else last + 1
    return Split(folds, ClassCounts(0, 0), in_train, F.lit(False), span)


def split_by_hash(rows: DataFrame, config: Config) -> Split:
    """Each class is cut on its own, so both parts have the table's rate."""
    if config.split.train or isinstance(config.split.test, Period):
        raise BadInput(_NO_TIME)
    position = hash_bucket(config.seed)
    if config.columns.test:
        in_test = F.col(GIVEN_TEST)
        counts = count_by_bucket(rows, position, position, in_test)
        tested, note = counts["key1"], "The test rows are those that columns.test marks."
    else:
        counts = count_by_bucket(rows, position, position)
        tested = shares(counts, by_class=True) > 1 - config.split.test
        in_test = from_on(position, counts[tested], by_class=True)
        note = "With no columns.time the split is random, so it cannot show how the model ages."
    _require_both_classes(counts[~tested], "")
    folds = validation_folds(rows.where(~in_test), counts[~tested], config)
    split = Split(folds, ClassCounts.of(counts[tested]), ~in_test, in_test, notes=[note])
    return split.with_refit(F.lit(True), ClassCounts.of(counts)) if config.refit else split


def split_by_time(
    rows: DataFrame,
    config: Config,
    extent: tuple[int, int],
    unit: TimeUnit | None,
    full_history: int | None = None,
) -> Split:
    """Test rows come after every training row, and after their labels would have arrived.

    `full_history` is the first time that has a whole look-back of rows before it.
    """
    given, wanted = config.split.train or Period(), config.split.test
    train_span = to_span(given, config.timezone, unit)
    test_span = to_span(wanted if isinstance(wanted, Period) else Period(), config.timezone, unit)
    setting, wait = embargo(config)
    add_embargo = partial(shift_time, duration=wait or "0s", timezone=config.timezone)
    position = F.unix_micros(TIME)
    edges = [edge for edge in (*train_span, *test_span) if edge is not None]
    edges += [add_embargo(edge, times=times) for edge in edges for times in (-1, 1)]
    counts = count_by_time(rows, extent, edges + ([] if full_history is None else [full_history]))

    train = between(counts, train_span)
    test = _test_rows(counts, train, wanted, train_span[1], test_span, add_embargo)
    notes, test_start = [], None
    if len(test):
        test_start = int(test["first"].min())
        ends = add_embargo(test_span[0] or test_start, times=-1)
        late = train[train["last"] >= ends]
        train = train[train["first"] < late["first"].min()] if len(late) else train
        if wait:
            notes.append(f"Training stops {wait} before the test part, because of {setting}.")
        if (longer := label_delay_of(config)) and seconds(longer) > seconds(wait or "0s"):
            notes.append(
                f"Labels take {longer} to settle, so the last training labels were not yet known "
                "when the test part began. Remove label_delay to wait for them."
            )
    elif isinstance(wanted, Period):
        dates = f" {_dates('Labelled', counts, config.timezone)}" if len(counts) else ""
        raise BadInput(f"split.test holds no labelled row.{dates}")
    elif wanted:
        notes.append("There is no test part: the labelled rows have too few distinct times.")
    shorten = f" or shorten the embargo ({setting}: {wait})" if wait else ""
    way_out = f" Test on less (split.test){shorten}."
    _require_both_classes(train, way_out if len(test) else "")

    warm_up_until = None
    if full_history is not None and train["first"].min() < full_history:
        whole, later = ClassCounts.of(train), between(train, (full_history, None))
        early = f"{whole.rows - ClassCounts.of(later).rows:,} rows of the table's first look-back"
        if train_span[0] is None and _can_spare(whole, ClassCounts.of(later)):
            train, warm_up_until = later, full_history
            notes.append(f"The {early} have only part of their history, and are not trained on.")
        else:
            notes.append(
                f"{CAUTION}The {early} are trained on, with less history than later rows will "
                "have. The look-back is the longest of history.windows plus the wait for a label. "
                "Give the table earlier rows, or shorten history.windows."
            )
    in_train, in_test = within(position, train), within(position, test)
    used = pd.concat([train, test])
    parts = {"Training": train, "Test": test}
    notes[:0] = [_dates(name, part, config.timezone) for name, part in parts.items() if len(part)]
    span = int(used["first"].min()), int(used["last"].max()) + 1
    folds = validation_folds(rows.where(in_train), train, config, span)
    split = Split(
        folds, ClassCounts.of(test), in_train, in_test, span, test_start, notes, warm_up_until
    )
    if config.refit is False:
        return split
    # Test rows beyond a given training range stay unseen, and so their embargo must stand too.
    is_beyond = train_span[1] is not None and span[1] > train_span[1]
    refitted = train if is_beyond else between(counts, span)
    return split.with_refit(within(position, refitted), ClassCounts.of(refitted))


def _test_rows(
    counts: pd.DataFrame,
    train: pd.DataFrame,
    wanted: float | Period,
    train_until: int | None,
    span: Span,
    add_embargo: Callable[[int], int],
) -> pd.DataFrame:
    if isinstance(wanted, Period):
        if train_until is not None and (span[0] is None or train_until > span[0]):
            raise BadInput("split.train must end before split.test begins.")
        return between(counts, span)
    # A share spares a given training range if there are later rows to test on.
    if train_until is not None:
        later = between(counts[shares(counts) > 1 - wanted], (add_embargo(train_until), None))
        if len(later):
            return later
    return train[shares(train) > 1 - wanted]


def _can_spare(whole: ClassCounts, rest: ClassCounts) -> bool:
    return rest.minority >= max(_FEWEST_EVENTS_LEFT, _LEAST_SHARE_LEFT * whole.minority)


def _require_both_classes(train: pd.DataFrame, way_out: str) -> None:
    size = ClassCounts.of(train)
    if size.minority < MIN_ROWS_PER_CLASS:
        raise BadInput(
            f"The training part has {size.bad:,} bad and {size.rows - size.bad:,} good rows, and "
            f"needs at least {MIN_ROWS_PER_CLASS} of each.{way_out}"
        )


def _dates(part: str, counts: pd.DataFrame, timezone: str) -> str:
    first = to_datetime(int(counts["first"].min()), timezone)
    last = to_datetime(int(counts["last"].max()), timezone)
    return f"{part} rows run from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}."

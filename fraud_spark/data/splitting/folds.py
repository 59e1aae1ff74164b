"""Splits the training rows into the folds that validate a model."""

from dataclasses import dataclass, field
from functools import reduce

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.periods import Span
from fraud_spark.data.splitting.buckets import (
    BUCKETS,
    ClassCounts,
    count_by_bucket,
    count_by_time,
    from_on,
    hash_bucket,
    shares,
)
from fraud_spark.errors import BadInput
from fraud_spark.names import GROUP, ID, TIME
from fraud_spark.runtime.clock import shift_time

MIN_ROWS_PER_CLASS = 10
OUT_OF_FOLD_BELOW = 1_000
"""With a smaller minority class no rows can be spared, so validation is out of fold."""
VALIDATION_EVENTS = 2_000
MAX_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Fold:
    """The rows that one fit learns from, and those that judge it."""

    fitting: Column
    held_out: Column
    fitted: ClassCounts

    @classmethod
    def whole(cls, size: ClassCounts) -> "Fold":
        return cls(F.lit(True), F.lit(False), size)


@dataclass(frozen=True)
class Folds:
    """`number` is the fold of each row, or -1 for one that is never held out."""

    number: Column
    sizes: list[ClassCounts]
    whole: ClassCounts
    earlier: list[tuple[int, ClassCounts]] = field(default_factory=list)
    """For rolling folds, the last time that each may learn from, and the rows up to it."""

    def each(self) -> list[Fold]:
        held_out = [self.number == k for k in range(len(self.sizes))]
        if self.earlier:
            ends = zip(held_out, self.earlier, strict=True)
            return [Fold(F.unix_micros(TIME) <= last, held, size) for held, (last, size) in ends]
        return [
            Fold(~held, held, self.whole - n) for held, n in zip(held_out, self.sizes, strict=True)
        ]


def validation_folds(
    rows: DataFrame, counts: pd.DataFrame, config: Config, span: Span = (None, None)
) -> Folds:
    """For the training rows and their counts: the last rows as one fold or, with few events or
    where the config asks for it, several."""
    count = config.split.folds
    if config.split.cross_validation:
        return cross_validation(rows, config, count, span)
    size = ClassCounts.of(counts)
    held_out = 1 - min(MAX_VALIDATION_SHARE, VALIDATION_EVENTS / size.minority)
    cuts = _even_cuts(count) if size.minority < OUT_OF_FOLD_BELOW else [held_out]
    return _by_time_or_stratified(rows, counts, config.seed, cuts, span)


def cross_validation(rows: DataFrame, config: Config, count: int, span: Span) -> Folds:
    scheme, (start, until) = config.split.cross_validation, span
    if scheme == "grouped":
        # A row with no entity is a group of its own.
        group = F.pmod((F.xxhash64(F.lit(config.seed), F.coalesce(GROUP, ID))), F.lit(BUCKETS))
        folds = _cut(count_by_bucket(rows, group, group), group, _even_cuts(count), by_class=False)
    elif scheme == "stratified" or start is None or until is None:
        folds = _stratified(rows, config.seed, _even_cuts(count))
    elif scheme == "rolling":
        return _rolling(count_by_time(rows, (start, until), []), config, count)
    else:
        counts = count_by_time(rows, (start, until), [])
        folds = _by_time_or_stratified(rows, counts, config.seed, _even_cuts(count), span)
    if not all(size.minority and (folds.whole - size).minority for size in folds.sizes):
        is_grouped = scheme == "grouped"
        cause = "too few entities have both classes" if is_grouped else "a class is too rare"
        raise BadInput(f"{folds.whole} cannot fill {count} folds: {cause}. Ask for fewer folds.")
    return folds


def _by_time_or_stratified(
    rows: DataFrame, counts: pd.DataFrame, seed: int, cuts: list[float], span: Span
) -> Folds:
    """Runs of time where there are enough times, and otherwise a stratified draw."""
    if span[0] is None:
        return _cut(counts, hash_bucket(seed), cuts, by_class=True)
    folds = _cut(counts, F.unix_micros(TIME), cuts, by_class=False)
    most, whole = 0.75 if len(cuts) > 1 else 2 * MAX_VALIDATION_SHARE, folds.whole
    # Few distinct times can leave a fold without one class, or with most of the rows.
    if all(
        0 < n.minority <= most * whole.minority and n.rows <= 0.9 * whole.rows for n in folds.sizes
    ):
        return folds
    return _stratified(rows, seed, cuts)


def _stratified(rows: DataFrame, seed: int, cuts: list[float]) -> Folds:
    position = hash_bucket(seed)
    return _cut(count_by_bucket(rows, position, position), position, cuts, by_class=True)


def _rolling(counts: pd.DataFrame, config: Config, count: int) -> Folds:
    """The first of `count + 1` runs is only learned from."""
    cuts, (setting, wait) = _even_cuts(count + 1)[1:], embargo(config)
    folds = _cut(counts, F.unix_micros(TIME), cuts, by_class=False)
    reached, earlier = _reached(counts, False), []
    for number, (cut, size) in enumerate(zip(cuts, folds.sizes, strict=True), 1):
        later, known = counts[reached > cut], counts[:0]
        if len(later):
            ends = shift_time(int(later["first"].min()), wait or "0s", config.timezone, -1)
            known = counts[counts["last"] < ends]
        if not size.minority or ClassCounts.of(known).minority < MIN_ROWS_PER_CLASS:
            raise BadInput(
                f"Rolling fold {number} of {count} would learn from {ClassCounts.of(known)} and be "
                f"judged on {size}, which is too few. Ask for fewer folds"
                + (f", or shorten the embargo ({setting}: {wait})." if wait else ".")
            )
        earlier.append((int(known["last"].max()), ClassCounts.of(known)))
    return Folds(folds.number, folds.sizes, folds.whole, earlier)


def embargo(config: Config) -> tuple[str, str | None]:
    """The setting that says how long a label takes, and its value."""
    if config.label_horizon and not config.label_delay:
        return "label_horizon", config.label_horizon
    if config.labels and not config.label_delay:
        return "labels.mature_after", config.labels.mature_after
    return "label_delay", config.label_delay


def _even_cuts(count: int) -> list[float]:
    return [-1, *(fold / count for fold in range(1, count))]


def _reached(counts: pd.DataFrame, by_class: bool) -> pd.Series:
    size = ClassCounts.of(counts)
    return shares(counts, by_class, None if by_class else int(size.bad == size.minority))


def _cut(counts: pd.DataFrame, position: Column, cuts: list[float], by_class: bool) -> Folds:
    """A fold starts at each of these shares of the minority class or, by class, of each."""
    reached = _reached(counts, by_class)
    number = sum((reached > cut).astype(int) for cut in cuts) - 1
    passed = (from_on(position, counts[reached > cut], by_class).cast("int") for cut in cuts)
    sizes = [ClassCounts.of(counts[number == fold]) for fold in range(len(cuts))]
    return Folds(reduce(Column.__add__, passed) - 1, sizes, ClassCounts.of(counts))

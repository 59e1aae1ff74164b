"""Runs the checks on every column of the sample."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from scipy.special import chdtrc, xlogy

from fraud_spark import names
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.leakage.findings import LeakAudit, PureRegion, UnivariateScore, skill
from fraud_spark.evaluation.leakage.levels import (
    LevelCounts,
    SampleLabels,
    category_levels,
    number_levels,
)
from fraud_spark.evaluation.leakage.pure_regions import pure_regions
from fraud_spark.evaluation.leakage.sample import stratified
from fraud_spark.evaluation.leakage.univariate import missing_precision, precision

_MAX_REGIONS = 20
_DISTINCT_SHARE, _WIDEST_STEP = 0.98, 50
_BINS, _MAX_P_VALUE = 10, 1e-6
_MIN_SKILL = 0.1


def audit(
    rows: DataFrame, numbers: list[str], categories: list[str], *, bad: int, good: int, seed: int
) -> LeakAudit:
    """Audit labelled training rows, of which `bad` and `good` are the counts, in one Spark job."""
    if not bad or not good:
        raise BadInput(
            f"The training rows have {bad:,} bad and {good:,} good labels, and need both."
            " Check `columns.label` and `split`."
        )
    sample = stratified(rows, numbers + categories, bad, good, seed)
    return audit_sample(sample, numbers, categories, bad=bad, good=good, seed=seed)


def audit_sample(
    sample: pa.Table, numbers: list[str], categories: list[str], *, bad: int, good: int, seed: int
) -> LeakAudit:
    """Audit a sample of each class, weighted back to `bad` and `good` rows."""
    labels = SampleLabels.of(sample[names.LABEL].to_numpy(), bad=bad, good=good, seed=seed)
    base_rate = bad / (bad + good)
    readers = dict.fromkeys(numbers, number_levels) | dict.fromkeys(categories, category_levels)
    columns, row_numbers = [], []
    pure: list[PureRegion] = []
    for name, read in readers.items():
        levels = read(sample[name], labels)
        columns.append(_score_alone(name, levels, labels))
        pure += pure_regions(name, levels, labels.weights)
        if _is_row_number(levels, bad + good) and _tracks_label(levels, columns[-1], base_rate):
            row_numbers.append(columns[-1])
    if pc.all(pc.match_substring_regex(sample[names.ID], r"^\d+$")).as_py():
        levels = number_levels(sample[names.ID].cast(pa.float64()), labels)
        if _tracks_label(levels, ids := _score_alone(names.ID, levels, labels), base_rate):
            row_numbers.append(ids)
    return LeakAudit(
        bad=bad,
        good=good,
        sampled=len(sample),
        columns=sorted(columns, key=lambda column: -column.precision),
        pure_regions=sorted(pure, key=lambda region: (not region.bad, -region.share))[
            :_MAX_REGIONS
        ],
        row_numbers=sorted(row_numbers, key=lambda column: -column.precision),
    )


def _score_alone(name: str, levels: LevelCounts, labels: SampleLabels) -> UnivariateScore:
    return UnivariateScore(
        name=name,
        precision=precision(levels, labels.weights),
        missing_precision=missing_precision(levels, labels.weights),
    )


def _is_row_number(levels: LevelCounts, rows: int) -> bool:
    """Whole numbers, hardly ever repeated, in a range not much wider than the table is long."""
    values = levels.values
    return bool(
        levels.ordered
        and len(values) >= _DISTINCT_SHARE * levels.counts.sum()
        and values[-1] - values[0] <= _WIDEST_STEP * rows
        and np.all(values == values.round())
    )


def _tracks_label(levels: LevelCounts, score: UnivariateScore, base_rate: float) -> bool:
    """The share of bad rows differs between bins, beyond chance and beyond fraud waves."""
    if skill(score.precision, base_rate) < _MIN_SKILL:
        return False
    starts = np.unique(np.arange(_BINS) * len(levels.values) // _BINS)
    observed = np.add.reduceat(levels.present, starts, axis=1)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    g_statistic = 2 * np.sum(xlogy(observed, observed) - xlogy(observed, expected))
    return bool(chdtrc(len(starts) - 1, g_statistic) < _MAX_P_VALUE)

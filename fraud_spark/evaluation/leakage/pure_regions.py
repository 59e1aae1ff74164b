"""Parts of a column whose rows are all bad or all good, far beyond chance."""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from fraud_spark.evaluation.leakage.findings import PureRegion
from fraud_spark.evaluation.leakage.levels import LevelCounts
from fraud_spark.evaluation.metrics.counts import BAD, GOOD, Floats

_MAX_LOG_P = np.log(1e-9)
_MIN_SHARE = 0.01
_MIN_ROWS = 20
_NEIGHBOURS = 10
_SENTINEL_SHARE = 0.8


def pure_regions(name: str, levels: LevelCounts, weights: Floats) -> Iterator[PureRegion]:
    """The column's largest pure region of each class, if it has one."""
    for side, other in ((BAD, GOOD), (GOOD, BAD)):
        same, rest = levels.counts[side], levels.counts[other]
        rows, where = max(_candidates(levels, same, rest), key=lambda c: c[0], default=(0, ""))
        # Where the other class was thinned, its absence from a small pure region shows nothing.
        enough = _MIN_ROWS * max(1, weights[other] / weights[side])
        if rows >= max(enough, _MIN_SHARE * same.sum()):
            yield PureRegion(
                column=name,
                where=where,
                bad=side == BAD,
                rows=round(rows * weights[side]),
                share=rows / same.sum(),
            )


def _candidates(
    levels: LevelCounts, same: np.ndarray, rest: np.ndarray
) -> Iterator[tuple[int, str]]:
    def is_significant(rows: int) -> bool:
        return _log_p_value(rows, same.sum() - rows, rest.sum()) < _MAX_LOG_P

    largest = int(np.argmax(same * (rest == 0)))
    rows = 0 if rest[largest] else same[largest]
    if is_significant(rows):
        is_missing = largest == len(levels.values)
        yield rows, "is missing" if is_missing else f"is {_format(levels.values[largest])}"
    if not rest[:-1].any():
        if is_significant(same[:-1].sum()):
            yield same[:-1].sum(), "is not missing"
    elif levels.ordered:
        for step, word in ((1, "below"), (-1, "above")):
            tail, edge = _tail(same[:-1][::step], rest[:-1][::step])
            if tail * _SENTINEL_SHARE > rows and is_significant(tail):
                yield tail, f"is {word} {_format(levels.values[::step][edge])}"


def _tail(same: np.ndarray, rest: np.ndarray) -> tuple[int, int]:
    """The rows before the first of the other class, and its level.

    Any strong column thins out towards its ends, so a tail counts only if it stops abruptly: it
    must be beyond chance among the rows next to it.
    """
    rest_so_far = rest.cumsum()
    edge, reach = np.searchsorted(rest_so_far, [1, min(_NEIGHBOURS, rest_so_far[-1])])
    rows = same[:edge].sum()
    abrupt = _log_p_value(rows, same[edge : reach + 1].sum(), rest_so_far[reach]) < _MAX_LOG_P
    return rows if abrupt else 0, edge


def _log_p_value(inside: int, alike_outside: int, others: int) -> float:
    """That so many rows drawn at random are all of one class (Fisher's exact test)."""
    alike = inside + alike_outside
    return float(
        gammaln(alike + 1)
        - gammaln(alike_outside + 1)
        - gammaln(alike + others + 1)
        + gammaln(alike_outside + others + 1)
    )


def _format(value: float | str) -> str:
    if isinstance(value, str):
        return f"{value!r:.60}"
    # A 32-bit float keeps seven digits: 99999999 arrives as 100000000.
    return f"{value:.7g}" if abs(value) < 1e7 else f"about {value:.10g}"

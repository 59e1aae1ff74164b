"""Numbers as integers, so that a sum depends neither on order nor on where the data starts.

A number is three signed digits in base 2**32, which leaves room in 64 bits for the digits of two
billion numbers. It is resolved to 2**-40 (about 1e-12) and capped at 2**56 (about 7e16).
"""

from collections.abc import Sequence

import numpy as np

PLACES = (2.0**24, 2.0**-8, 2.0**-40)
SQUARE_PLACES = (2.0**80, 2.0**48, 2.0**16, 2.0**-16, 2.0**-48, 2.0**-80)
_LARGEST = 2.0**56


def bounded(values: np.ndarray) -> np.ndarray:
    """Within the cap, with NaN for what is not a finite number, and with one kind of zero."""
    return np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST) + 0.0, np.nan)


def split(values: np.ndarray, places: Sequence[float] = PLACES) -> list[np.ndarray]:
    """The digits of bounded numbers, highest first. A missing one adds nothing."""
    rest = np.where(np.isnan(values), 0.0, values)
    digits = []
    for place in places:
        digit = np.rint(rest * (1 / place))
        rest -= digit * place
        digits.append(digit.astype(np.int64))
    return digits


def join(digits: Sequence[np.ndarray], places: Sequence[float] = PLACES) -> np.ndarray:
    """The number that summed digits stand for."""
    highest, *lower = (digit * place for digit, place in zip(digits, places, strict=True))
    return sum(lower, highest)

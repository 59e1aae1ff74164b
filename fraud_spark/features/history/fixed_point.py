"""Amounts as integers, so that a sum depends neither on order nor on where the data starts.

An amount is three signed digits in base 2**32, which leaves room in 64 bits for the digits of two
billion amounts. It is resolved to 2**-40 (about 1e-12) and capped at 2**56 (about 7e16).
"""

import numpy as np

_PLACES = (2.0**24, 2.0**-8, 2.0**-40)
_LARGEST = 2.0**56


def bounded(amount: np.ndarray) -> np.ndarray:
    """Within the cap, with NaN for what is not a finite number, and with one kind of zero."""
    return np.where(np.isfinite(amount), amount.clip(-_LARGEST, _LARGEST) + 0.0, np.nan)


def split(amount: np.ndarray) -> list[np.ndarray]:
    """The digits of bounded amounts, highest first. A missing amount adds nothing."""
    rest = np.where(np.isnan(amount), 0.0, amount)
    digits = []
    for place in _PLACES:
        digit = np.rint(rest / place)
        rest -= digit * place
        digits.append(digit.astype(np.int64))
    return digits


def join(*digits: np.ndarray) -> np.ndarray:
    """The amount that summed digits stand for."""
    high, middle, low = (digit * place for digit, place in zip(digits, _PLACES, strict=True))
    return high + middle + low

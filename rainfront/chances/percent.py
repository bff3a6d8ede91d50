"""Probabilities are kept in whole percent, one to a byte."""

import numpy as np
from numpy.typing import NDArray

from rainfront.arrays import Floats

UNKNOWN_PERCENT = 127

_PROBABILITIES = np.r_[np.arange(101) / 100, np.full(155, np.nan)].astype(np.float32)


def rounded_chance(probabilities: Floats) -> Floats:
    """In whole percent, as stored, so that the service and the commands give the same numbers."""
    percent = _whole_percent(probabilities)
    return np.divide(percent, 100, out=percent)


def to_percent(probabilities: Floats) -> NDArray[np.uint8]:
    percent = _whole_percent(probabilities)
    return np.fmin(percent, UNKNOWN_PERCENT, out=percent).astype(np.uint8)  # fmin replaces NaN


def from_percent(percent: NDArray[np.uint8]) -> Floats:
    return _PROBABILITIES.take(percent, mode="wrap")


def _whole_percent(probabilities: Floats) -> Floats:
    percent = np.clip(probabilities, 0, 1, dtype=np.float32)
    percent *= 100
    return np.rint(percent, out=percent)

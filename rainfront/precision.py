"""The precision of a rain rate: 16-bit codes, 0.01 mm/h apart up to 600 mm/h and 0.5 above.

Frames and forecasts are rounded to it where they are made, so that the service, which stores
codes, and the offline commands, which do not, give the same numbers.
"""

import numpy as np
from numpy.typing import NDArray

from rainfront.arrays import Floats
from rainfront.frames import MAX_RATE_MM_H

_UNKNOWN = 65_535
_FINE_CODES = 60_000
_FINE_PER_MM_H = 100
_COARSE_PER_MM_H = 2

_CODES = np.arange(_UNKNOWN + 1)
_RATES_MM_H = (
    np.minimum(_CODES, _FINE_CODES) / _FINE_PER_MM_H
    + np.maximum(_CODES - _FINE_CODES, 0) / _COARSE_PER_MM_H
).astype(np.float32)
_RATES_MM_H[_UNKNOWN] = np.nan


def to_codes(rates_mm_h: Floats) -> NDArray[np.uint16]:
    """Negative rates become 0, and those past `MAX_RATE_MM_H` that limit."""
    codes = np.clip(rates_mm_h, 0, MAX_RATE_MM_H, dtype=np.float32)
    codes *= _FINE_PER_MM_H
    coarse = codes > _FINE_CODES
    if coarse.any():
        excess_mm_h = (codes[coarse] - _FINE_CODES) / _FINE_PER_MM_H
        codes[coarse] = _FINE_CODES + excess_mm_h * _COARSE_PER_MM_H
    np.rint(codes, out=codes)
    return np.fmin(codes, _UNKNOWN, out=codes).astype(np.uint16)  # fmin replaces NaN


def from_codes(codes: NDArray[np.uint16]) -> Floats:
    return _RATES_MM_H.take(codes, mode="wrap")  # every code is in range; "wrap" skips the check


def rounded(rates_mm_h: Floats) -> Floats:
    """The rates as they come back from storage.

    >>> rounded(np.array([-0.02, 0.254, 700.3, np.nan]))
    array([0.000e+00, 2.500e-01, 7.005e+02,       nan], dtype=float32)
    """
    return from_codes(to_codes(rates_mm_h))

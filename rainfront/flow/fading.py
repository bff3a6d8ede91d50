"""Small features are the first to become unpredictable, so a forecast lets them fade with lead."""

from collections.abc import Iterator
from itertools import count

import cv2
import numpy as np

from rainfront.arrays import Floats
from rainfront.flow.smoothing import blur_known

# The field is blurred for this lead and for each doubling of it; leads in between are blends.
_FIRST_BLUR_MIN = 30
# Blurring alone forecasts too little heavy rain, so this share of the lost contrast is put back.
_RESTORED = 0.5
_RANKS = 256


def unexplained_change(expected: Floats, observed: Floats) -> float:
    """0 for fields that are equal where both are known, up to 1 if their rain does not overlap."""
    known = np.isfinite(expected + observed)
    first, second = (np.sqrt(np.maximum(each[known], 0)) for each in (expected, observed))
    total = np.square(first).sum() + np.square(second).sum()
    return float(np.square(first - second).sum() / total) if total else 0.0


def fade(field: Floats, cells_per_min: Floats, step_min: int) -> Iterator[Floats]:
    """The field at one step after another, under a blur that widens at (row, column) rates."""
    quantiles = _quantiles(field)
    start_min, start, end_min, end = 0, field, 0, field
    for lead_min in count(step_min, step_min):
        while lead_min > end_min:
            start_min, start = end_min, end
            end_min = max(_FIRST_BLUR_MIN, 2 * end_min)
            end = _restore_contrast(blur_known(field, cells_per_min * end_min), quantiles)
        share = (lead_min - start_min) / (end_min - start_min)
        yield np.asarray(cv2.addWeighted(start, 1 - share, end, share, 0))


def _restore_contrast(blurred: Floats, quantiles: Floats) -> Floats:
    """Probability matching: move each value, in place, towards the quantile of its rank."""
    own, wet = _quantiles(blurred), blurred > 0
    blurred[wet] = np.interp(blurred[wet], own, own + _RESTORED * (quantiles - own))
    return blurred


def _quantiles(field: Floats) -> Floats:
    """Known values from least to most, at ranks that crowd towards the rare heavy rain."""
    ranked = np.sort(field, axis=None)  # NaN comes last
    known = max(1, int(np.searchsorted(ranked, np.float32("nan"))))
    return ranked[known - np.rint(np.geomspace(known, 1, _RANKS)).astype(int)]

"""The events whose probabilities the network gives, and the rain that follows from them."""

from collections.abc import Sequence

import numpy as np

from rainfront.arrays import Floats
from rainfront.chances import RATES_MM_H, TOTALS_MM

HOURS = 2
QUARTER_MIN = 15
QUARTERS = HOURS * 60 // QUARTER_MIN
LEVELS_MM = tuple(sorted({*TOTALS_MM, 0.3, 5.0}))

# The outputs are, in order: each hour's total reaching each level, and then the rate in the middle
# of each quarter of an hour reaching each rate. Each such ladder has one observed field.
LADDERS = (LEVELS_MM,) * HOURS + (RATES_MM_H,) * QUARTERS

# Under the first level, totals fade to nothing within this much of the logit.
_FADE_LOGIT = 0.3
# Past the last, the odds fall with this power of the amount.
_TAIL_POWER = 4


def observed_fields(future_mm_h: Floats, step_min: int) -> Floats:
    """The field of each of the `LADDERS`, from two hours of frames; NaN where it is unknown."""
    middles = ((np.arange(QUARTERS) + 0.5) * QUARTER_MIN // step_min).astype(int)
    totals_mm = future_mm_h.reshape(HOURS, -1, *future_mm_h.shape[1:]).mean(axis=1)
    return np.concatenate([totals_mm, future_mm_h[middles]])


def split(outputs: Floats) -> tuple[Floats, Floats]:
    """(hour, level, row, column) and (quarter, rate, row, column)."""
    totals, rates = np.split(outputs, [HOURS * len(LEVELS_MM)])
    return totals.reshape(HOURS, -1, *totals.shape[1:]), rates.reshape(
        QUARTERS, -1, *rates.shape[1:]
    )


def likely_total_mm(logits: Floats, cutoffs: Sequence[float]) -> Floats:
    """From an hour's (level, row, column) logits, the amount up to which each level's probability
    is above its cut-off.

    >>> likely_total_mm(np.float32([4, 3, 2, 1, -1, -2, -3, -4, -5])[:, None], [0.5] * 9)
    array([3.75], dtype=float32)
    """
    margins = [
        each - np.float32(np.log(p / (1 - p))) for each, p in zip(logits, cutoffs, strict=True)
    ]
    below = margins[0]
    total_mm = LEVELS_MM[0] * np.clip(1 + below / _FADE_LOGIT, 0, 1)
    for margin, width_mm in zip(margins[1:], np.diff(LEVELS_MM).tolist(), strict=True):
        passed = np.maximum(below, 0)
        total_mm += width_mm * passed / np.maximum(passed - np.minimum(margin, 0), 1e-9)
        below = np.minimum(below, margin)
    return np.asarray(total_mm * np.exp(np.clip(below / _TAIL_POWER, 0, 1)))


def expected(chances: Floats, ladder: Sequence[float]) -> Floats:
    """The mean amount, from (period, rung, row, column) chances: the area under their curve."""
    edges = np.array([0, *np.convolve(ladder, [0.5, 0.5], "valid"), 1.5 * ladder[-1]])
    return np.einsum("r,pr...->p...", np.diff(edges).astype(np.float32), chances)

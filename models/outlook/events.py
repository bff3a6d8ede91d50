"""The events whose probabilities the network gives, and the rain that follows from them."""

from collections.abc import Sequence

import numpy as np

from rainfront.arrays import Floats, Integers
from rainfront.chances import RATES_MM_H, TOTALS_MM

HOURS = 2
QUARTER_MIN = 15
QUARTERS = HOURS * 60 // QUARTER_MIN
LEVELS_MM = tuple(sorted({*TOTALS_MM, 0.3, 5.0}))

# The outputs are, in order: each hour's total reaching each level, and then the rate in the middle
# of each quarter of an hour reaching each rate. Each such ladder has one observed field.
LADDERS = (LEVELS_MM,) * HOURS + (RATES_MM_H,) * QUARTERS

# A low cut-off suits doubtful rain, but on a day of storms it would forecast several times too
# much. So a level may cover this many times the area that is expected to reach it, and a share of
# a spare area.
_MOST_BIAS = np.array([1.5, 1.4, 1.3, 1.2, 1, 0.9, 0.8, 0.5, 0.3])
_SPARE_SHARES = np.array([1, 1, 1, 1, 1, 1, 0.6, 0.2, 0.05])
_SPARE_KM2, _MOST_SPARE_OF_GRID = 600, 0.02
# Under the first level, totals fade to nothing within this much of the logit.
_FADE_LOGIT = 0.3
_SUREST = 0.999
# Past the last, the odds fall with this power of the amount.
_TAIL_POWER = 4


def quarter_middles(step_min: int) -> Integers:
    """The step that holds the middle of each quarter of an hour."""
    return ((np.arange(QUARTERS) + 0.5) * QUARTER_MIN // step_min).astype(int)


def observed_fields(future_mm_h: Floats, step_min: int) -> Floats:
    """The field of each of the `LADDERS`, from two hours of frames; NaN where it is unknown."""
    totals_mm = future_mm_h.reshape(HOURS, -1, *future_mm_h.shape[1:]).mean(axis=1)
    return np.concatenate([totals_mm, future_mm_h[quarter_middles(step_min)]])


def split(outputs: Floats) -> tuple[Floats, Floats]:
    """(hour, level, row, column) and (quarter, rate, row, column)."""
    totals, rates = np.split(outputs, [HOURS * len(LEVELS_MM)])
    return totals.reshape(HOURS, -1, *totals.shape[1:]), rates.reshape(
        QUARTERS, -1, *rates.shape[1:]
    )


def to_chances(logits: Floats) -> Floats:
    """SciPy has this, but importing it takes as long as a small forecast."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


def most_cells(chances: Floats, cell_km2: float) -> Floats:
    """For each level of an hour's (level, cell) chances, on how many cells it may be forecast."""
    spare_cells = min(_SPARE_KM2 / cell_km2, _MOST_SPARE_OF_GRID * chances.shape[1])
    return np.asarray(_MOST_BIAS * chances.sum(axis=1) + _SPARE_SHARES * spare_cells)


def raised(cutoffs: Sequence[float], chances: Floats, cell_km2: float) -> list[float]:
    """An hour's cut-offs, each so high that no more than its `most_cells` pass it."""
    found = []
    for cutoff, level, most in zip(cutoffs, chances, most_cells(chances, cell_km2), strict=True):
        passing, rank = level[level > cutoff], int(most)
        over = rank < len(passing)
        found.append(min(_SUREST, float(-np.partition(-passing, rank)[rank])) if over else cutoff)
    return found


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


def expected_rates_mm_h(chances: Floats) -> Floats:
    """(quarter, row, column) from (quarter, rate, row, column): about the area under the curve."""
    edges_mm_h = np.array([0, *np.convolve(RATES_MM_H, [0.5, 0.5], "valid"), 1.5 * RATES_MM_H[-1]])
    return np.einsum("r,qr...->q...", np.diff(edges_mm_h).astype(np.float32), chances)

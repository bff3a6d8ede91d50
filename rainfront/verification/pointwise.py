"""Sums that compare a forecast with the observation place by place.

Each function gives its sums in the order of `tally.SUMS`.
"""

from collections.abc import Sequence

import numpy as np

from rainfront.arrays import Floats
from rainfront.frames import WET_MM_H
from rainfront.verification.cases import Pair, count, dot, reaches

PROBABILITY_CLASSES = 10


def error_sums(pair: Pair) -> Floats:
    """(lead, sum)."""
    cells = count(pair.known)
    errors = np.abs(pair.forecast - pair.observed)
    totals = [values.sum(axis=(1, 2)) for values in (pair.forecast, pair.observed, errors)]
    wet_cells = count(reaches(pair.observed, WET_MM_H))
    return np.stack([cells > 0, cells, wet_cells, pair.covered, *totals, dot(errors, errors)], -1)


def event_sums(pair: Pair, thresholds: Sequence[float]) -> Floats:
    """(lead, threshold, sum). The Brier sum takes the forecast as a probability of 0 or 1."""
    cells = count(pair.known)
    sums = np.empty((len(cells), len(thresholds), 5))
    for n, threshold in enumerate(thresholds):
        said, seen = reaches(pair.forecast, threshold), reaches(pair.observed, threshold)
        hits, forecast_events, events = count(said & seen), count(said), count(seen)
        sums[:, n].T[:] = cells, hits, forecast_events, events, forecast_events + events - 2 * hits
    return sums


def probability_sums(
    probabilities: Floats, observed: Floats, thresholds: Sequence[float]
) -> tuple[Floats, Floats]:
    """(hour, threshold) squared errors, and the (hour, threshold, class, sum) reliability."""
    squares = np.empty(probabilities.shape[:2])
    classes = np.empty((*squares.shape, PROBABILITY_CLASSES, 3))
    for hour, n in np.ndindex(squares.shape):
        known = np.isfinite(observed[hour])
        chance = np.fmax(probabilities[hour, n][known], 0, dtype=np.float64)
        seen = reaches(observed[hour][known], thresholds[n])
        squares[hour, n] = np.square(chance - seen).sum()
        # Rounded, because 0.7 in float32 is just below 0.7.
        which = np.minimum(np.round(chance * PROBABILITY_CLASSES, 5), PROBABILITY_CLASSES - 1)
        classes[hour, n].T[:] = [
            np.bincount(which.astype(int), weights, PROBABILITY_CLASSES)
            for weights in (None, chance, seen)
        ]
    return squares, classes


def equitable_threat(
    cells: Floats, hits: Floats, forecast_events: Floats, events: Floats
) -> Floats:
    """ETS; NaN where it is undefined."""
    with np.errstate(invalid="ignore"):
        luck = forecast_events * events / cells
        return (hits - luck) / (forecast_events + events - hits - luck)

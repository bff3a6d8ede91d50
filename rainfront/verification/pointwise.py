"""Sums that compare a forecast with the observation place by place.

Each function gives its sums in the order of `tally.SUMS`.
"""

from collections.abc import Sequence

import numpy as np

from rainfront.arrays import Floats
from rainfront.chances import to_percent
from rainfront.frames import WET_MM_H
from rainfront.verification.cases import Pair, count, dot, reaches

PROBABILITY_CLASSES = 10
_PERCENTS = np.arange(101)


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


def brier_sums(pair: Pair, chance: Floats, threshold: float) -> Floats:
    """For each lead, the squared errors of (lead, row, column) probabilities."""
    errors = chance * pair.known
    errors -= reaches(pair.observed, threshold)
    return dot(errors, errors)


def reliability_sums(pair: Pair, chance: Floats, threshold: float) -> Floats:
    """(lead, class, sum)."""
    outcomes = to_percent(chance) * 2 + reaches(pair.observed, threshold)
    counts = np.array(
        [
            np.bincount(lead[known], minlength=2 * len(_PERCENTS)).reshape(-1, 2)
            for lead, known in zip(outcomes, pair.known, strict=True)
        ]
    )
    cells = counts.sum(axis=-1)
    by_percent = np.stack([cells, cells * _PERCENTS / 100, counts[..., 1]], axis=-1)
    return np.add.reduceat(by_percent, _PERCENTS[: 100 : 100 // PROBABILITY_CLASSES], axis=1)


def equitable_threat(
    cells: Floats, hits: Floats, forecast_events: Floats, events: Floats
) -> Floats:
    """ETS; NaN where it is undefined."""
    with np.errstate(invalid="ignore"):
        luck = forecast_events * events / cells
        return (hits - luck) / (forecast_events + events - hits - luck)

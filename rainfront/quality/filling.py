"""Estimates for a gauge's short gaps, from its neighbours and its own minutes either side."""

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.observations import Station
from rainfront.quality.neighbours import NOBODY, Network, network_of

# A gap with reports on both sides is filled up to this length; any other only at its start.
_CLOSED_GAP_MIN = 6
_OPEN_GAP_MIN = 3
# The minutes that must be complete beside a gap. Totals over a longer period than the one
# assumed leave lone minutes, which must not be copied into the gaps between them.
_SIDE_MIN = 3
FILL_CONTEXT_MIN = _CLOSED_GAP_MIN + _SIDE_MIN - 1
# The weight of each side; the neighbours have the rest.
_SIDE_WEIGHT = 0.15
_SOFTENING_KM = 1.0


def fill_gaps(amounts_mm: Floats, stations: tuple[Station, ...]) -> tuple[Floats, Mask]:
    """(minute, station) amounts with their short gaps filled, and which values are estimates.

    NaN marks a missing or flagged minute. An estimate depends on the FILL_CONTEXT_MIN minutes
    either side of it; those beyond the array count as missing. It needs a neighbour that
    reported its minute, and is never made from other estimates.
    """
    filled_mm, filled = amounts_mm.copy(), np.zeros(amounts_mm.shape, bool)
    row, station, own_mm, own_weight = _gap_minutes(amounts_mm)
    if row.size:
        around_mm = _from_neighbours(amounts_mm, network_of(stations), row, station)
        filled_mm[row, station] = own_mm + (1 - own_weight) * around_mm
        filled[row, station] = np.isfinite(around_mm)
    return filled_mm, filled


def _gap_minutes(amounts_mm: Floats) -> tuple[Integers, Integers, Floats, Floats]:
    """The row and station of each minute to fill, the part its own series adds, and its weight."""
    missing = np.isnan(amounts_mm)
    last_known, station = np.divmod(np.flatnonzero(missing[1:] > missing[:-1]), missing.shape[1])
    start = last_known + 1

    def series_mm(first: Integers, minutes: int) -> Floats:
        rows = first + np.arange(minutes)[:, None]
        inside = (rows >= 0) & (rows < len(amounts_mm))
        return np.where(inside, amounts_mm[rows * inside, station], np.float64(np.nan))

    # argmin gives 0 for a gap that does not close in time, and so no mean after it.
    length_min = np.isnan(series_mm(start, _CLOSED_GAP_MIN + 1)).argmin(axis=0)
    before_mm = series_mm(start - _SIDE_MIN, _SIDE_MIN).mean(axis=0)
    after_mm = series_mm(start + length_min, _SIDE_MIN).mean(axis=0)
    closed = np.isfinite(after_mm)
    open_min = np.minimum(np.where(length_min > 0, length_min, len(missing) - start), _OPEN_GAP_MIN)
    to_fill_min = np.where(closed, length_min, open_min) * np.isfinite(before_mm)
    minute, gap = np.nonzero(np.arange(_CLOSED_GAP_MIN)[:, None] < to_fill_min)
    # In a minute that no gauge reported, each would search all others in reach, in vain.
    reported = np.take(~missing.all(axis=1), start[gap] + minute)
    minute, gap = minute[reported], gap[reported]
    own_mm = _SIDE_WEIGHT * (before_mm + np.nan_to_num(after_mm))
    return start[gap] + minute, station[gap], own_mm[gap], _SIDE_WEIGHT * (1 + closed[gap])


def _from_neighbours(
    amounts_mm: Floats, network: Network, row: Integers, station: Integers
) -> Floats:
    """The inverse-distance mean of the nearest gauges that reported; NaN if none is in reach."""
    others = network.witnesses(
        station, lambda cases, candidates: np.isfinite(amounts_mm[row[cases], candidates])
    )
    present = others != NOBODY
    weights = present / (network.distance_km(station, others) ** 2 + _SOFTENING_KM**2)
    weighted_mm = weights * np.where(present, amounts_mm[row, others], 0)
    with np.errstate(invalid="ignore"):
        return weighted_mm.sum(axis=0) / weights.sum(axis=0)

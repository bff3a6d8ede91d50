"""The rain that a running total shows, through resets, rollovers and noise."""

import numpy as np

from rainfront.arrays import Floats, Integers

# Weighing gauges wobble by less than the smallest tip of a bucket.
_WOBBLE_MM = 0.095
_WOBBLE_SAMPLES = 10
# The most that is believed to have fallen in the period in which a counter restarted.
_RESTART_MM_PER_MIN = 5
_RESTART_MM = 30
# A fall to this is a reset, however low the counter stood.
_NEAR_ZERO_MM = 1
# A counter that falls from above this and is back at once had a dropout, not a reset.
_DROPOUT_MM = 5


def counter_rises_mm(
    minutes: Integers, totals_mm: Floats, rollovers_mm: Floats, lookback_min: int
) -> Floats:
    """The rain since each sample's predecessor; NaN where that cannot be known.

    `minutes` ascend, and gauges follow each other more than `lookback_min` apart. No sample
    older than that is used. A rollover of 0 is none.

    >>> counter_rises_mm(np.arange(4), np.array([7.0, 9, 0.5, 1]), np.zeros(4), 60).tolist()
    [nan, 2.0, 0.5, 0.5]
    """
    rises_mm = np.diff(totals_mm, prepend=np.nan)
    rises_mm[1:][np.diff(minutes) > lookback_min] = np.nan
    up, down = np.flatnonzero(rises_mm > 0), np.flatnonzero(rises_mm < 0)
    rises_mm[up] = np.maximum(totals_mm[up] - _peaks_mm(minutes, totals_mm, up, lookback_min), 0)
    waits_min = np.maximum(minutes[down] - minutes[down - 1], 1)
    rises_mm[down] = _through_fall_mm(
        totals_mm[down - 1], totals_mm[down], rollovers_mm[down], waits_min
    )
    back = _back_from_leaps(minutes, totals_mm, down[down > 1], lookback_min)
    rises_mm[back] = np.minimum(rises_mm[back], totals_mm[back] - totals_mm[back - 2])
    return rises_mm


def _back_from_leaps(
    minutes: Integers, totals_mm: Floats, falls: Integers, lookback_min: int
) -> Integers:
    """The falls that only undo one false value."""
    most_mm = np.maximum(minutes[falls - 1] - minutes[falls - 2], 1) * _RESTART_MM_PER_MIN
    leapt = totals_mm[falls - 1] - totals_mm[falls - 2] > most_mm
    in_reach = minutes[falls] - minutes[falls - 2] <= lookback_min
    return falls[leapt & in_reach & (totals_mm[falls] >= totals_mm[falls - 2])]


def _peaks_mm(minutes: Integers, totals_mm: Floats, at: Integers, lookback_min: int) -> Floats:
    """What a rising counter must pass to show new rain: what it has shown already."""
    last_mm = totals_mm[at - 1]
    peaks_mm = last_mm.copy()
    for back in range(2, _WOBBLE_SAMPLES + 1):
        earlier = np.maximum(at - back, 0)
        earlier_mm = totals_mm[earlier]
        shown = earlier_mm < last_mm + _WOBBLE_MM
        if back == 2:
            shown |= (earlier_mm > _DROPOUT_MM) & (earlier_mm <= totals_mm[at])
        in_reach = minutes[at] - minutes[earlier] <= lookback_min
        np.maximum(peaks_mm, earlier_mm, out=peaks_mm, where=shown & in_reach)
    return peaks_mm


def _through_fall_mm(
    before_mm: Floats, after_mm: Floats, rollovers_mm: Floats, waits_min: Integers
) -> Floats:
    most_mm = np.minimum(waits_min * _RESTART_MM_PER_MIN, _RESTART_MM)
    rolled_mm = after_mm + rollovers_mm - before_mm
    return np.select(
        [
            before_mm - after_mm < _WOBBLE_MM,
            (rollovers_mm >= before_mm) & (rolled_mm <= np.minimum(most_mm, rollovers_mm / 2)),
            (after_mm <= np.maximum(before_mm / 2, _NEAR_ZERO_MM)) & (after_mm <= most_mm),
        ],
        [0, rolled_mm, after_mm],
        np.nan,
    )

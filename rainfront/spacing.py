"""How far apart observations lie in time, where their files do not say."""

import numpy as np

from rainfront.arrays import Integers
from rainfront.observations import Readings
from rainfront.times import MINUTE_S


def commonest(values: Integers) -> int:
    """The most frequent positive value, and the smallest of those that tie; 0 if there is none."""
    distinct, counts = np.unique(values[values > 0], return_counts=True)
    return int(distinct[counts.argmax()]) if len(distinct) else 0


def scan_spacing_s(times: Integers) -> int:
    """The usual gap between ascending times, which may jitter by some seconds; 0 for one time.

    >>> scan_spacing_s(np.array([0, 304, 597, 3600])), scan_spacing_s(np.array([0, 150, 300]))
    (300, 150)
    """
    gaps_s = np.diff(times)
    exact_s = commonest(gaps_s)
    if exact_s and exact_s % 30 == 0 and np.mean(gaps_s == exact_s) > 0.5:
        return exact_s
    return commonest(np.maximum(np.rint(gaps_s / MINUTE_S), 1).astype(int) * MINUTE_S)


def _gaps_min(readings: Readings) -> Integers:
    """The minutes since the earlier reading of each reading's station; 0 for its first."""
    stride = 2**40
    keys = readings.station.astype(np.int64) * stride + readings.time // MINUTE_S
    distinct, index = np.unique(keys, return_inverse=True)
    gaps = np.diff(distinct, prepend=distinct[:1])
    return np.where(gaps < stride // 2, gaps, 0)[index]


def unstated_period_min(readings: Readings) -> int:
    """The usual gap before the readings that state no period; 0 if there is none."""
    unstated = readings.period_min == 0
    return commonest(_gaps_min(readings)[unstated]) if unstated.any() else 0


def is_shortest_gap_of_all(readings: Readings, period_min: int) -> bool:
    """Whether it is so for each station, among the readings that state no period."""
    gaps = _gaps_min(readings)
    counted = (gaps > 0) & (readings.period_min == 0)
    stations, gaps = readings.station[counted], gaps[counted]
    return bool(
        (gaps >= period_min).all() and np.isin(stations, stations[gaps == period_min]).all()
    )

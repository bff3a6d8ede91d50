"""What gauges and radar gathered over any stretch of the recent past."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rainfront.arrays import Floats, Integers, Mask
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.quality.neighbours import NOBODY, REACH_KM, Network

LOOKBACK_MIN = 240
# The row of the first minute to be judged.
FIRST_ROW = LOOKBACK_MIN - 1
# The share of a stretch that a gauge or the radar must have seen to speak about it.
COVER = 0.75
_UNITS_PER_MM = 2**16
_MINUTE_COUNT = np.min_scalar_type(LOOKBACK_MIN).type
# From this many columns on, adding row to row beats cumsum, which walks down each column.
_WIDE = 200
# Work is cut into pieces that fit the CPU's cache, or large networks would cost more per station.
_VALUES_AT_ONCE = 32768


class Stretches(NamedTuple):
    """Case i is the `length_min[i]` minutes at `station[i]` that end with the minute `row[i]`."""

    row: Integers
    station: Integers
    length_min: Integers

    def select(self, which: Mask | Integers | slice) -> "Stretches":
        return Stretches(self.row[which], self.station[which], self.length_min[which])

    def at(self, station: Integers) -> "Stretches":
        """The same minutes at other stations, given as (case,) or (rank, case)."""
        return self._replace(station=station)

    def last(self, length_min: int, *, ago_min: Integers | int = 0) -> "Stretches":
        return Stretches(self.row - ago_min, self.station, np.full_like(self.row, length_min))


class Tally:
    """Sums of the whole numbers that `count` makes of a (minute, station) array.

    Unlike floats, they do not depend on where the running sum began, even if it wraps round.
    """

    def __init__(
        self, values: Floats, count: Callable[[Floats], np.ndarray], dtype: type[np.integer]
    ) -> None:
        self._running = np.zeros((len(values) + 1, values.shape[1]), dtype)
        rows = 1 + _VALUES_AT_ONCE // max(values.shape[1], 1)
        for row in range(0, len(values), rows):
            self._running[1 + row : 1 + row + rows] = count(values[row : row + rows])
        if values.shape[1] < _WIDE:
            np.cumsum(self._running, axis=0, dtype=dtype, out=self._running)
        else:
            for before, row in pairwise(self._running):
                row += before

    def over(self, stretches: Stretches) -> Integers:
        width = self._running.shape[1]
        end = (stretches.row + 1) * width + stretches.station
        return self._running.take(end) - self._running.take(end - stretches.length_min * width)

    def latest(self, length_min: int) -> Integers:
        """(judged minute, station) sums of the last `length_min` minutes."""
        ends = self._running[FIRST_ROW + 1 :]
        return ends - self._running[FIRST_ROW + 1 - length_min :][: len(ends)]


class Rain:
    """(minute, station) amounts, from LOOKBACK_MIN - 1 minutes before the first one judged."""

    def __init__(self, amounts_mm: Floats) -> None:
        self.amounts_mm = amounts_mm

    def total_mm(self, stretches: Stretches) -> Floats:
        """The sum of the known minutes."""
        return self._units.over(stretches) / _UNITS_PER_MM

    def latest_mm(self, length_min: int) -> Floats:
        return self._units.latest(length_min) / _UNITS_PER_MM

    def known_min(self, stretches: Stretches) -> Integers:
        return self._known.over(stretches)

    def covers(self, stretches: Stretches) -> Mask:
        return self.known_min(stretches) >= COVER * stretches.length_min

    def repeats(self, stretches: Stretches, lag_min: int) -> Mask:
        """Whether no minute of a stretch differs from the one `lag_min` earlier in it."""
        stations, column = np.unique(stretches.station, return_inverse=True)
        first = (stretches.row + 1 - stretches.length_min).min(initial=FIRST_ROW)
        amounts_mm = self.amounts_mm[first:, stations]
        change_mm = amounts_mm[lag_min:] - amounts_mm[:-lag_min]
        differs = Tally(change_mm, lambda mm: np.abs(mm) > 0, _MINUTE_COUNT)
        pairs = Stretches(stretches.row - first - lag_min, column, stretches.length_min - lag_min)
        return differs.over(pairs) == 0

    def latest_repeat(self, length_min: int, lag_min: int) -> Mask:
        """(judged minute, station): none of the last minutes differs from `lag_min` before it."""
        amounts_mm = self.amounts_mm[FIRST_ROW + 1 - length_min - lag_min :]
        differs = np.abs(amounts_mm[lag_min:] - amounts_mm[:-lag_min]) > 0
        return np.logical_not(sliding_window_view(differs, length_min, axis=0).any(axis=2))

    @cached_property
    def _units(self) -> Tally:
        return Tally(self.amounts_mm, lambda mm: np.fmax(mm, 0) * _UNITS_PER_MM, np.int32)

    @cached_property
    def _known(self) -> Tally:
        return Tally(self.amounts_mm, np.isfinite, _MINUTE_COUNT)


@dataclass(frozen=True)
class History:
    """All that the checks look at. Blocked and impossible minutes are unknown in `gauges`."""

    gauges: Rain
    radar: Rain | None
    period_min: Integers
    blocked: Mask
    network: Network

    def witnesses(self, stretches: Stretches, reach_km: float = REACH_KM) -> tuple[Stretches, Mask]:
        """The same minutes at the nearest gauges that saw them, and which (rank, case) exist."""

        def qualifies(cases: Integers | slice, others: Integers) -> Mask:
            theirs = stretches.select(cases).at(others)
            covers = self.gauges.covers(theirs)
            return covers & ~self.blocked[theirs.row, others] if self._any_blocked else covers

        found = self.network.witnesses(stretches.station, qualifies, reach_km)
        return stretches.at(found), found != NOBODY

    @cached_property
    def _any_blocked(self) -> bool:
        return bool(self.blocked[FIRST_ROW:].any())

    def periods_min(self, stretches: Stretches) -> Integers:
        """The period of each stretch's last reading."""
        periods_min = self.period_min[stretches.row, stretches.station]
        return np.minimum(periods_min, MAX_PERIOD_MIN).astype(np.intp)

    def radar_mm(self, stretches: Stretches) -> Floats:
        """NaN where the radar saw too little of the stretch."""
        if self.radar is None:
            return np.full(len(stretches.row), np.nan)
        return np.where(self.radar.covers(stretches), self.radar.total_mm(stretches), np.nan)


def judged(which: Mask) -> Iterator[Stretches]:
    """The minutes set in a (judged minute, station) mask, some stations at a time."""
    at_once = 1 + _VALUES_AT_ONCE // len(which)
    for first in range(0, which.shape[1], at_once):
        part = which[:, first : first + at_once]
        row, column = np.divmod(np.flatnonzero(part), part.shape[1])
        if row.size:
            yield Stretches(row + FIRST_ROW, first + column, np.ones_like(row))

"""What gauges and radar gathered over any stretch of the recent past."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.quality.neighbours import NOBODY, REACH_KM, Network

LOOKBACK_MIN = 240
# The row of the first minute to be judged.
FIRST_ROW = LOOKBACK_MIN - 1
# The share of a stretch that a gauge or the radar must have seen to speak about it.
COVER = 0.75
_UNITS_PER_MM = 2**16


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

    def last(self, length_min: int, *, ago_min: int = 0) -> "Stretches":
        return Stretches(self.row - ago_min, self.station, np.full_like(self.row, length_min))


class Tally:
    """Sums of a (minute, station) array of whole numbers.

    Unlike floats, they do not depend on where the running sum began, even if it wraps round.
    """

    def __init__(self, values: Integers | Mask, dtype: type[np.integer]) -> None:
        self._running = np.zeros((len(values) + 1, values.shape[1]), dtype)
        self._running[1:] = values
        # Several times as fast as cumsum, which walks down one column after another.
        rows = list(self._running)
        for before, row in zip(rows, rows[1:], strict=False):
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

    def is_steady(self, stretches: Stretches) -> Mask:
        """Whether it rains, and every known minute holds the same amount."""
        first_left_out = stretches._replace(length_min=stretches.length_min - 1)
        return (self._changes.over(first_left_out) == 0) & (self._units.over(stretches) > 0)

    @cached_property
    def _units(self) -> Tally:
        units = np.fmax(self.amounts_mm, np.float32(0))
        units *= _UNITS_PER_MM
        return Tally(units, np.int32)

    @cached_property
    def _known(self) -> Tally:
        return Tally(~np.isnan(self.amounts_mm), np.int16)

    @cached_property
    def _changes(self) -> Tally:
        changed = np.zeros(self.amounts_mm.shape, bool)
        now, before = self.amounts_mm[1:], self.amounts_mm[:-1]
        changed[1:] = (now > before) | (now < before)
        return Tally(changed, np.int16)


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
            return self.gauges.covers(theirs) & ~self.blocked[theirs.row, others]

        found = self.network.witnesses(stretches.station, qualifies, reach_km)
        return stretches.at(found), found != NOBODY

    def radar_mm(self, stretches: Stretches) -> Floats:
        """NaN where the radar saw too little of the stretch."""
        if self.radar is None:
            return np.full(len(stretches.row), np.nan)
        return np.where(self.radar.covers(stretches), self.radar.total_mm(stretches), np.nan)


def judged(which: Mask, length_min: int) -> Stretches:
    """The stretches that end where a (judged minute, station) mask is set."""
    row, station = np.divmod(np.flatnonzero(which), which.shape[1])
    return Stretches(row + FIRST_ROW, station, np.full_like(row, length_min))

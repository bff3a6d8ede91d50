"""Gauge readings laid out minute by minute, which is how they are checked and summed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.observations import Readings, Station
from rainfront.times import MINUTE_S, Time

# The share of a step that must be known. It is high enough that totals over a longer period than
# the one assumed, which leave gaps, are never scaled up as if minutes had been lost.
_COVER = 0.75


@dataclass(frozen=True)
class Minutes:
    """(minute, station) amounts, NaN where unknown. Row 0 is the minute that begins at `start`."""

    stations: tuple[Station, ...]
    start: Time
    amounts_mm: Floats
    period_min: Integers  # of the reading that each amount is a share of

    def rows_until(self, time: Time | Integers) -> Integers:
        """How many rows have ended by then."""
        return (np.asarray(time) - self.start) // MINUTE_S

    def between(self, after: Time, until: Time) -> "Minutes":
        first, stop = self.rows_until(np.array([after, until])).clip(0)
        start = self.start + int(first) * MINUTE_S
        return Minutes(
            self.stations, start, self.amounts_mm[first:stop], self.period_min[first:stop]
        )

    def without(self, disbelieved: Mask) -> "Minutes":
        return replace(self, amounts_mm=np.where(disbelieved, np.float32(np.nan), self.amounts_mm))

    def step_rates(self, ticks: Sequence[Time], step_min: int) -> Floats:
        """(tick, station) mean rates in mm/h; NaN where too little of a step is known."""
        # Summed step by step: a running sum's rounding would depend on where it began.
        steps_mm = self.amounts_mm[
            self.rows_until(np.array(ticks))[:, None] - 1 - np.arange(step_min)
        ]
        known = np.isfinite(steps_mm)
        known_min = known.sum(axis=1)
        total_mm = np.where(known, steps_mm, 0).sum(axis=1, dtype=np.float64)
        rates_mm_h = 60 * total_mm / np.maximum(known_min, 1)
        return np.where(known_min >= _COVER * step_min, rates_mm_h, np.nan)


def by_minute(readings: Readings, after: Time, until: Time) -> Minutes:
    """Spread each resolved reading evenly over its period.

    Periods that overlap, as in a rolling total, hold the same rain and are averaged.
    """
    start, stations = after - after % MINUTE_S, len(readings.stations)
    shape = (until - start) // MINUTE_S, stations
    amounts_mm = np.zeros(shape[0] * stations, np.float32)
    shares, periods_min = np.zeros(amounts_mm.shape, np.int8), np.ones(amounts_mm.shape, np.int8)
    slots = ((readings.time - start) // MINUTE_S - 1) * stations + readings.station
    period_min, share_mm = readings.period_min, readings.amount_mm / readings.period_min
    for back in range(int(period_min.max(initial=0))):
        used = (back < period_min) & (slots >= 0) & np.isfinite(share_mm)
        if not used.all():
            slots, period_min, share_mm = slots[used], period_min[used], share_mm[used]
        inside = slots < len(amounts_mm) if slots.max(initial=0) >= len(amounts_mm) else ...
        filled = slots[inside]  # without repeats, no slot comes twice
        amounts_mm[filled] += share_mm[inside]
        shares[filled] += 1
        periods_min[filled] = period_min[inside]
        slots = slots - stations
    with np.errstate(invalid="ignore"):
        amounts_mm /= shares
    return Minutes(readings.stations, start, amounts_mm.reshape(shape), periods_min.reshape(shape))

"""A domain's clock, which grace periods, settling and staleness all read."""

from dataclasses import dataclass, replace

import numpy as np

from rainfront.arrays import Integers
from rainfront.observations import Readings
from rainfront.times import MINUTE_S, Time

# How far ahead of the wall clock a sender's clock may run.
SKEW_S = 90


@dataclass(frozen=True)
class Clock:
    """A live clock is the wall clock. A replay clock is its data's time, running on from there."""

    replay: bool
    data_time: Time | None = None
    set_at: float = 0.0  # the wall time at which `data_time` arrived
    confirmed: bool = False  # whether more than one gauge has ever vouched for the time

    def now(self, wall_time: float) -> float | None:
        """None in a replay that has had no data yet."""
        if not self.replay:
            return wall_time
        if self.data_time is None:
            return None
        return self.data_time + max(0.0, wall_time - self.set_at)

    def newest_tick(self, wall_time: float) -> float:
        """No frame ends later than this: a replay's frames do not run on with its clock."""
        return (self.data_time or 0) if self.replay else wall_time + SKEW_S

    def wall_time_of(self, time: float) -> float:
        """When the clock will show `time`, if no more data come."""
        return time if self.data_time is None else self.set_at + time - self.data_time

    def after_scan(self, time: Time, wall_time: float) -> "Clock":
        return self._vouched_for(time, wall_time) if self.replay else self

    def after_readings(
        self, new: Readings, known_times: Integers, stations: int, wall_time: float
    ) -> "Clock":
        """Follow an upload, but not one gauge whose clock is wrong.

        `known_times` has an entry for every reading, earlier uploads' included, at the times of
        the `new` ones; `stations` is how many gauges the domain knows.
        """
        if not self.replay:
            return self
        times, witnesses = np.unique(known_times, return_counts=True)
        agreed = times[witnesses >= max(2, stations // 10)]
        if agreed.size and not self.confirmed:
            return self._vouched_for(int(agreed[-1]), wall_time)
        now = self.now(wall_time)
        if self.data_time is None or now is None or stations == 1:
            return self._moved_to(_median_newest(new), wall_time)
        # A lone gauge is believed where real time bears it out, or while it leaves no gap.
        believed = [*agreed, *times[times <= now], _unbroken_until(new, self.data_time)]
        return self._moved_to(int(max(believed)), wall_time)

    def _vouched_for(self, time: Time, wall_time: float) -> "Clock":
        if self.confirmed:
            return self._moved_to(time, wall_time)
        # Until now the time was one gauge's word, so it may go back, this once.
        return replace(self, data_time=time, set_at=wall_time, confirmed=True)

    def _moved_to(self, time: Time, wall_time: float) -> "Clock":
        if self.data_time is not None and time <= self.data_time:
            return self
        return replace(self, data_time=time, set_at=wall_time)


def _median_newest(readings: Readings) -> Time:
    newest = np.full(len(readings.stations), np.iinfo(np.int64).min)
    np.maximum.at(newest, readings.station, readings.time)
    return int(np.quantile(newest[np.unique(readings.station)], 0.5, method="lower"))


def _unbroken_until(readings: Readings, time: Time) -> Time:
    """How far any gauge's readings run without a gap, if the first of them starts at `time`."""
    ordered = readings.select(np.lexsort((readings.time, readings.station)))
    starts = ordered.time - ordered.period_min.astype(np.int64) * MINUTE_S
    first_of_station = np.r_[True, np.diff(ordered.station) != 0]
    first_of_run = first_of_station | (starts > np.roll(ordered.time, 1))
    carries_on = first_of_station & (starts <= time) & (ordered.time > time)
    in_such_run = carries_on[first_of_run][np.cumsum(first_of_run) - 1]
    return int(ordered.time[in_such_run].max(initial=time))

"""Observations in the one shape that every reader gives them, whatever the file's format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.frames import ObservedBy
from rainfront.grid import Grid
from rainfront.times import Time

MAX_LISTED_REJECTIONS = 100


class Station(NamedTuple):
    """A gauge at one place. A gauge that moves is another `Station` of the same name."""

    name: str
    lat: float
    lon: float


@dataclass(frozen=True)
class Readings:
    """Gauge readings as columns of equal length, in any order.

    Reading i is the rain at `stations[station[i]]` in the `period_min[i]` minutes that end at
    `time[i]`, a whole minute. A NaN amount is a report that the rain is unknown. A period of 0
    is one that the source does not state.
    """

    stations: tuple[Station, ...]
    station: Integers
    time: Integers
    amount_mm: Floats
    period_min: Integers

    def __len__(self) -> int:
        return len(self.time)

    def select(self, which: Mask | Integers | slice) -> "Readings":
        columns = (self.station, self.time, self.amount_mm, self.period_min)
        station, time, amount_mm, period_min = (column[which] for column in columns)
        return Readings(self.stations, station, time, amount_mm, period_min)  # type: ignore[arg-type]

    def on_stations(self, stations: tuple[Station, ...]) -> "Readings":
        """The same readings, numbered by a list that holds all of their stations."""
        if stations is self.stations:
            return self
        numbers = {station: number for number, station in enumerate(stations)}
        renumbered = np.array([numbers[station] for station in self.stations], np.int32)
        return Readings(
            stations, renumbered[self.station], self.time, self.amount_mm, self.period_min
        )

    def stations_in_use(self) -> "Readings":
        """The same readings, without the stations that have none."""
        used, renumbered = np.unique(self.station, return_inverse=True)
        stations = tuple(self.stations[number] for number in used)
        return Readings(stations, renumbered, self.time, self.amount_mm, self.period_min)

    def with_default_period(self, period_min: int) -> "Readings":
        periods_min = np.where(self.period_min > 0, self.period_min, period_min)
        return Readings(self.stations, self.station, self.time, self.amount_mm, periods_min)

    def without_repeats(self) -> "Readings":
        """Of the readings with one station name and time, the last: it corrects the others.

        The result is in order of time.
        """
        names = np.unique([station.name for station in self.stations], return_inverse=True)[1]
        keys = self.time.astype(np.int64) * len(self.stations) + names[self.station]
        last_from_end = np.unique(keys[::-1], return_index=True)[1]
        return self.select(len(self) - 1 - last_from_end)


def join_readings(stations: tuple[Station, ...], parts: Sequence[Readings]) -> Readings:
    """The readings of all `parts` in their order, numbered by `stations`."""
    parts = [part.on_stations(stations) for part in parts]
    return Readings(
        stations,
        np.concatenate([np.empty(0, np.int32), *(part.station for part in parts)]),
        np.concatenate([np.empty(0, np.int64), *(part.time for part in parts)]),
        np.concatenate([np.empty(0, np.float32), *(part.amount_mm for part in parts)]),
        np.concatenate([np.empty(0, np.int16), *(part.period_min for part in parts)]),
    )


@dataclass(frozen=True)
class Scan:
    """Gridded rain as float32 (row, column): the mean rate in the `period_s` that end at `time`.

    The period is None where the source does not state it.
    """

    grid: Grid
    time: Time
    period_s: int | None
    rates_mm_h: Floats
    observed_by: ObservedBy = "radar"


class Rejection(NamedTuple):
    where: str  # such as "line 12" or "station 770 at 2013-07-21T10:04:00Z"
    reason: str


@dataclass
class Rejections:
    """What was left out of a file: all of it counted, and the first of it listed."""

    count: int = 0
    listed: list[Rejection] = field(default_factory=list)

    def add(self, where: str, reason: str, *, count: int = 1) -> None:
        self.count += count
        if len(self.listed) < MAX_LISTED_REJECTIONS:
            self.listed.append(Rejection(where, reason))

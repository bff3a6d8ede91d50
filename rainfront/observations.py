"""Observations in the one shape that every reader gives them, whatever the file's format."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rainfront.arrays import Floats, Integers, Mask
from rainfront.frames import ObservedBy
from rainfront.grid import Grid
from rainfront.times import MINUTE_S, Time

MAX_LISTED_REJECTIONS = 100

RAW = np.dtype(
    [
        ("counter_mm", "<f8"),  # a running total, whose reading has no amount yet; else NaN
        ("rollover_mm", "<f8"),  # where the counter starts again from 0; 0 if it is not known
        ("offset_s", "i1"),  # the stamp less the reading's minute, from -30 to 29
    ]
)


class Station(NamedTuple):
    """A gauge at one place. A gauge that moves is another `Station` of the same name."""

    name: str
    lat: float
    lon: float


@dataclass(frozen=True)
class Readings:
    """Gauge readings as columns of equal length, in any order.

    Reading i is the rain at `stations[station[i]]` in the `period_min[i]` minutes that end at
    `time[i]`, a whole minute. A NaN amount is a report that the rain is unknown.

    What depends on a gauge's other readings travels as it came: a period of 0 is one that the
    source does not state, and `raw` holds counters and stamps within the minute.
    `periods.resolve_readings` turns both into plain amounts, one to a station and minute.
    """

    stations: tuple[Station, ...]
    station: Integers
    time: Integers
    amount_mm: Floats
    period_min: Integers
    raw: NDArray[np.void] | None = None  # of dtype `RAW`; None stands for `plain_raw`

    def __len__(self) -> int:
        return len(self.time)

    def select(self, which: Mask | Integers | slice) -> "Readings":
        return Readings(
            self.stations,
            self.station[which],
            self.time[which],
            self.amount_mm[which],
            self.period_min[which],
            None if self.raw is None else self.raw[which],
        )

    def on_stations(self, stations: tuple[Station, ...]) -> "Readings":
        """The same readings, numbered by a list that holds all of their stations."""
        if stations is self.stations:
            return self
        numbers = {station: number for number, station in enumerate(stations)}
        renumbered = np.array([numbers[station] for station in self.stations], np.int32)
        return replace(self, stations=stations, station=renumbered[self.station])

    def stations_in_use(self) -> "Readings":
        """The same readings, without the stations that have none."""
        used, renumbered = np.unique(self.station, return_inverse=True)
        stations = tuple(self.stations[number] for number in used)
        return replace(self, stations=stations, station=renumbered)

    def with_default_period(self, period_min: int) -> "Readings":
        return replace(self, period_min=np.where(self.period_min > 0, self.period_min, period_min))

    def gauge_numbers(self) -> Integers:
        """For each reading, a number that is the same for all stations of one name."""
        names = np.unique([station.name for station in self.stations], return_inverse=True)[1]
        return names[self.station]

    def without_repeats(self) -> "Readings":
        """Of the readings with one station name and stamp, the last: it corrects the others.

        The result is in order of time.
        """
        keys = self.time.astype(np.int64) * len(self.stations) + self.gauge_numbers()
        if self.raw is not None:
            keys = keys * MINUTE_S + self.raw["offset_s"]
        last_from_end = np.unique(keys[::-1], return_index=True)[1]
        return self.select(len(self) - 1 - last_from_end)


def plain_raw(count: int) -> NDArray[np.void]:
    """`Readings.raw` for amounts that are stamped on the minute."""
    return np.full(count, np.array((np.nan, 0, 0), RAW))


def join_readings(stations: tuple[Station, ...], parts: Sequence[Readings]) -> Readings:
    """The readings of all `parts` in their order, numbered by `stations`."""
    parts = [part.on_stations(stations) for part in parts]
    raw = None
    if any(part.raw is not None for part in parts):
        raw = np.concatenate([plain_raw(len(p)) if p.raw is None else p.raw for p in parts])
    return Readings(
        stations,
        np.concatenate([np.empty(0, np.int32), *(part.station for part in parts)]),
        np.concatenate([np.empty(0, np.int64), *(part.time for part in parts)]),
        np.concatenate([np.empty(0, np.float32), *(part.amount_mm for part in parts)]),
        np.concatenate([np.empty(0, np.int16), *(part.period_min for part in parts)]),
        raw,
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
    source: str = ""  # tells radars apart, and is the same in every scan of one radar
    needs_cleaning: bool = False  # standing clutter is still in it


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

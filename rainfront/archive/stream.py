"""Many files of radar, gauges or both, read as one stream in time order.

Where files hold the same station or grid at one time, the later in the list corrects the earlier.
"""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rainfront.archive.files import ArchiveFiles, GaugeFile, GridFile, SettingsFor, Warn
from rainfront.arrays import Integers
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.errors import InputError
from rainfront.gauges.periods import RESOLVE_LOOKAHEAD_S, RESOLVE_LOOKBACK_S, resolve_readings
from rainfront.gauges.sites import same_sites
from rainfront.observations import Readings, Scan, join_readings
from rainfront.readers.settings import UNAIDED
from rainfront.times import MINUTE_S, Time

LONGEST_PERIOD_S = MAX_PERIOD_MIN * MINUTE_S
_READINGS_AT_ONCE = 1_000_000
_FEWEST_MINUTES_AT_ONCE = 240  # frames look back about as far, and that is read again each time


class ScanEntry(NamedTuple):
    """Where to find a scan."""

    time: Time
    file: GridFile
    number: int


class Archive:
    def __init__(self, files: ArchiveFiles, warn: Warn) -> None:
        self.warn = warn
        self._files = files
        self.gauge_files = [file for file in files.files if isinstance(file, GaugeFile)]
        self._sites = same_sites((), (s for file in self.gauge_files for s in file.stations))
        self.stations = tuple(sorted(set(self._sites.values())))
        self.gauge_times = _union(file.times for file in self.gauge_files)
        self.scans = _index_scans([f for f in files.files if isinstance(f, GridFile)])
        self.times = _union(file.times for file in files.files)

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self._files.files]

    @property
    def name(self) -> str:
        """For messages."""
        first, *others = self._files.files
        return f"{first.path} and {len(others)} more" if others else str(first.path)

    @property
    def minutes_at_once(self) -> int:
        """The span of readings that is sure to be small in memory."""
        return max(_FEWEST_MINUTES_AT_ONCE, _READINGS_AT_ONCE // max(1, len(self.stations)))

    def observations(
        self, start: Time | None, end: Time | None, *, default_min: int | None = None
    ) -> Iterator[Readings | Scan]:
        """The readings and the scans of each time from `start` to `end`; the readings resolved.

        Readings are numbered by `stations`, and come before a scan of the same time.
        `default_min` is the period of readings that state none.
        """
        after = int(self.times[0]) - 1 if start is None else start - 1
        until = int(self.times[-1]) if end is None else end
        entries = ((e.time, e) for e in self.scans if after < e.time <= until)
        minutes = self._by_time(after, until, default_min)
        for time, item in heapq.merge(minutes, entries, key=lambda x: x[0]):
            self.close_before(time)
            observation = self.scan(item) if isinstance(item, ScanEntry) else item
            if observation is not None:
                yield observation

    def scan(self, entry: ScanEntry) -> Scan | None:
        """None where the file is damaged."""
        return self._files.read(entry.file, lambda source: source.read(entry.number))

    def readings(self, after: Time, until: Time) -> Readings:
        """The raw readings stamped in (`after`, `until`], in order of time and without repeats."""
        parts = self._read_gauge_files(after, until)
        readings = join_readings(self.stations, [self._at_sites(part) for part in parts.values()])
        if len(parts) > 1:
            readings = readings.without_repeats()
        in_order = (readings.time[:-1] <= readings.time[1:]).all()
        return readings if in_order else readings.select(np.argsort(readings.time, kind="stable"))

    def resolved(self, after: Time, until: Time, default_min: int | None) -> Readings:
        """The same as amounts with periods, which is `default_min` for those that state none."""
        readings = self.readings(after, until)
        if readings.raw is None and readings.period_min.all():
            return readings
        readings = self.readings(after - RESOLVE_LOOKBACK_S, until + RESOLVE_LOOKAHEAD_S)
        readings = resolve_readings(readings, default_min)
        return readings.select((readings.time > after) & (readings.time <= until))

    def has_known_rain(self) -> bool:
        """Whether any value is known, be it dry. May read everything."""
        for item in self.observations(None, None):
            if np.isfinite(item.rates_mm_h if isinstance(item, Scan) else item.amount_mm).any():
                return True
        return False

    def close_before(self, time: Time) -> None:
        """Close the files that end before `time`; they reopen if they are needed again."""
        self._files.close_before(time)

    def _at_sites(self, readings: Readings) -> Readings:
        return replace(readings, stations=tuple(self._sites[each] for each in readings.stations))

    def _read_gauge_files(self, after: Time, until: Time) -> dict[GaugeFile, Readings]:
        parts = {
            file: self._files.read(file, lambda source: source.read(after, until))
            for file in self.gauge_files
            if file.times[0] <= until and file.times[-1] > after
        }
        return {file: part for file, part in parts.items() if part}

    def _by_time(
        self, after: Time, until: Time, default_min: int | None
    ) -> Iterator[tuple[Time, Readings | ScanEntry]]:
        times = self.gauge_times[(self.gauge_times > after) & (self.gauge_times <= until)]
        for first in range(0, len(times), self.minutes_at_once):
            block = times[first : first + self.minutes_at_once]
            readings = self.resolved(int(block[0]) - 1, int(block[-1]), default_min)
            starts = np.unique(readings.time, return_index=True)[1]
            for start, stop in pairwise([*starts, len(readings)]):
                yield int(readings.time[start]), readings.select(slice(start, stop))


@contextmanager
def open_archive(
    paths: Iterable[Path], warn: Warn, settings_for: SettingsFor = lambda _: UNAIDED
) -> Iterator[Archive]:
    """Raises `InputError` if no file loads. `warn` gets one line for each thing left out."""
    files = ArchiveFiles(warn, settings_for)
    try:
        files.survey(paths)
        yield Archive(files, warn)
    except InputError as error:
        files.close()
        # What was rejected is often the cause.
        raise type(error)("; ".join([str(error), *files.rejection_notes()[:1]])) from None
    finally:
        files.close()
    for note in files.rejection_notes():
        warn(note)


def _union(times: Iterable[Integers]) -> Integers:
    return np.unique(np.concatenate([np.empty(0, np.int64), *times]))


def _index_scans(files: list[GridFile]) -> list[ScanEntry]:
    """In order of time. Files on different grids are different radars, and do not correct."""
    entries = {
        (time, file.grid): ScanEntry(time, file, number)
        for file in files
        for number, time in enumerate(file.times.tolist())
    }
    return sorted(entries.values(), key=lambda entry: entry.time)

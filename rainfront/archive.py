"""Many files of radar, gauges or both, read as one stream in time order.

Where files hold the same time, the later one in the list corrects the earlier.
"""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rainfront.archive_files import ArchiveFiles, GaugeFile, GridFile, Warn
from rainfront.arrays import Integers
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.observations import Readings, Scan, join_readings
from rainfront.spacing import gaps_min
from rainfront.times import MINUTE_S, Time

LONGEST_PERIOD_S = MAX_PERIOD_MIN * MINUTE_S
_READINGS_AT_ONCE = 1_000_000


class ScanEntry(NamedTuple):
    """Where to find a scan."""

    time: Time
    file: GridFile
    number: int


class Archive:
    def __init__(self, files: ArchiveFiles, warn: Warn) -> None:
        self.warn = warn
        self._files = files
        self._gauge_files = [file for file in files.files if isinstance(file, GaugeFile)]
        self.stations = tuple(sorted({s for file in self._gauge_files for s in file.stations}))
        self.gauge_times = _union(file.times for file in self._gauge_files)
        self.scans = _index_scans([f for f in files.files if isinstance(f, GridFile)], warn)
        self.scan_times: Integers = np.array([entry.time for entry in self.scans], np.int64)
        self.times = _union([self.gauge_times, self.scan_times])

    @property
    def name(self) -> str:
        """For messages."""
        first, *others = self._files.files
        return f"{first.path} and {len(others)} more" if others else str(first.path)

    @property
    def minutes_at_once(self) -> int:
        """The span of readings that is sure to be small in memory."""
        return max(MAX_PERIOD_MIN, _READINGS_AT_ONCE // max(1, len(self.stations)))

    def observations(
        self, start: Time | None, end: Time | None, *, default_min: int | None = None
    ) -> Iterator[Readings | Scan]:
        """The readings and the scan of each time from `start` to `end`, as their files have them.

        Readings are numbered by `stations`, and come before a scan of the same time.
        `default_min` is as in `readings`.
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

    def readings(self, after: Time, until: Time, *, default_min: int | None = None) -> Readings:
        """The readings stamped in (`after`, `until`], in order of time and without repeats.

        `default_min` is the period that the caller assumes where none is stated. If it is given,
        the readings of a file that is spaced otherwise get that file's spacing as their period.
        """
        spacings_min = {
            file: file.spacing_min
            for file in self._gauge_files
            if default_min and file.spacing_min and file.spacing_min != default_min
        }
        parts = self._read_gauge_files(after - LONGEST_PERIOD_S if spacings_min else after, until)
        readings = join_readings(self.stations, list(parts.values()))
        if spacings_min and parts:
            limits_min = [min(spacings_min.get(file, 0), MAX_PERIOD_MIN) for file in parts]
            counts = [len(part) for part in parts.values()]
            readings = _with_periods_up_to(np.repeat(limits_min, counts), readings)
            readings = readings.select(readings.time > after)
        if len(parts) > 1:
            readings = readings.without_repeats()
        in_order = (readings.time[:-1] <= readings.time[1:]).all()
        return readings if in_order else readings.select(np.argsort(readings.time, kind="stable"))

    def close_before(self, time: Time) -> None:
        """Close the files that end before `time`; they reopen if they are needed again."""
        self._files.close_before(time)

    def _read_gauge_files(self, after: Time, until: Time) -> dict[GaugeFile, Readings]:
        parts = {
            file: self._files.read(file, lambda source: source.read(after, until))
            for file in self._gauge_files
            if file.times[0] <= until and file.times[-1] > after
        }
        return {file: part for file, part in parts.items() if part}

    def _by_time(
        self, after: Time, until: Time, default_min: int | None
    ) -> Iterator[tuple[Time, Readings | ScanEntry]]:
        times = self.gauge_times[(self.gauge_times > after) & (self.gauge_times <= until)]
        for first in range(0, len(times), self.minutes_at_once):
            block = times[first : first + self.minutes_at_once]
            readings = self.readings(int(block[0]) - 1, int(block[-1]), default_min=default_min)
            starts = np.unique(readings.time, return_index=True)[1]
            for start, stop in pairwise([*starts, len(readings)]):
                yield int(readings.time[start]), readings.select(slice(start, stop))


@contextmanager
def open_archive(paths: Iterable[Path], warn: Warn) -> Iterator[Archive]:
    """Raises `InputError` if no file loads. `warn` gets one line for each thing left out."""
    files = ArchiveFiles(warn)
    try:
        files.survey(paths)
        yield Archive(files, warn)
    finally:
        files.close()
    files.report_rejections()


def _union(times: Iterable[Integers]) -> Integers:
    return np.unique(np.concatenate([np.empty(0, np.int64), *times]))


def _index_scans(files: list[GridFile], warn: Warn) -> list[ScanEntry]:
    entries: dict[Time, ScanEntry] = {}
    clash = None
    for file in files:
        for number, time in enumerate(file.times.tolist()):
            if time in entries and entries[time].file.grid != file.grid:
                clash = f"{file.path} replaces scans of {entries[time].file.path}"
            entries[time] = ScanEntry(time, file, number)
    if clash:
        warn(f"{clash}, which has the same times on another grid; radars are not merged")
    return [entries[time] for time in sorted(entries)]


def _with_periods_up_to(limits_min: Integers, readings: Readings) -> Readings:
    """A file of scattered corrections is widely spaced, so a period ends at the earlier reading."""
    gaps = gaps_min(readings)
    assumed_min = np.where(gaps > 0, np.minimum(gaps, limits_min), limits_min)
    periods_min = np.where(readings.period_min > 0, readings.period_min, assumed_min)
    return replace(readings, period_min=periods_min.astype(np.int16))

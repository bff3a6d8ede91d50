"""An archive's observations as a domain sees them."""

import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import cast

import numpy as np

from rainfront.analysis.observed import ScanRef, Verdict, fit_scan, nominal_time, scan_period_s
from rainfront.archive.stream import LONGEST_PERIOD_S, Archive, ScanEntry
from rainfront.arrays import Integers
from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.gauges.gridding import gridder_for
from rainfront.gauges.periods import RESOLVE_LOOKBACK_S
from rainfront.gauges.screening import screen_readings
from rainfront.grid import Grid
from rainfront.observations import Readings, Rejections, Scan
from rainfront.radar.regridding import regrid
from rainfront.times import MINUTE_S, Time

_CACHED_CELLS = 20_000_000
_MOST_CACHED_SCANS = 100


class ArchiveObserved:
    """A scan counts as stamped at its nominal time."""

    def __init__(self, archive: Archive, domain: Domain) -> None:
        self.stations = archive.stations
        self._archive = archive
        self._domain = domain
        self._known_until = np.iinfo(np.int64).max
        self._gauges = _ReadAhead(archive, domain.gauges.period_min)
        latest = {
            (nominal_time(domain, entry.time), entry.file.grid): entry
            for entry in _scans_on_grid(archive, domain.grid)
        }
        if not latest:
            _check_in_reach(archive, domain)
        if archive.stations:
            _note_out_of_reach(archive, domain)
        self._refs = [
            ScanRef(time, scan_period_s(domain, entry.file.period_s), entry)
            for (time, _), entry in latest.items()
        ]
        self.scan_ends: Integers = np.array([ref.time for ref in self._refs], int)
        self.scan_starts = self.scan_ends - np.array([ref.period_s for ref in self._refs], int)
        cached = min(_MOST_CACHED_SCANS, _CACHED_CELLS // (domain.grid.rows * domain.grid.columns))
        self._fitted = lru_cache(max(2, cached))(self._read_scan)

    def known_at(self, time: Time) -> "ArchiveObserved":
        """The same, without what is stamped after `time`."""
        earlier = copy.copy(self)
        earlier._known_until = time
        return earlier

    def readings(self, after: Time, until: Time) -> Readings:
        return self._gauges.stamped(after, min(until + LONGEST_PERIOD_S, self._known_until))

    def verdicts(self) -> dict[str, Verdict]:
        return {}

    def scan_refs(self, after: Time, until: Time) -> Sequence[ScanRef]:
        if not self._refs:
            return ()
        last_end = min(until + LONGEST_PERIOD_S, self._known_until)
        near = self._refs[slice(*self.scan_ends.searchsorted([after, last_end], "right"))]
        return [ref for ref in near if ref.time - ref.period_s < until]

    def periods(self, after: Time, until: Time) -> tuple[Integers, Integers]:
        """The starts and ends of the observations that overlap a span."""
        readings = self.readings(after, until)
        starts = readings.time - MINUTE_S * readings.period_min.astype(int)
        scans = np.array([ref[:2] for ref in self.scan_refs(after, until)], int).reshape(-1, 2)
        return np.r_[starts, scans[:, 0] - scans[:, 1]], np.r_[readings.time, scans[:, 0]]

    def scan(self, ref: ScanRef) -> Scan | None:
        return self._fitted(cast(ScanEntry, ref.key))

    def _read_scan(self, entry: ScanEntry) -> Scan | None:
        self._archive.close_before(entry.time - LONGEST_PERIOD_S)
        scan = self._archive.scan(entry)
        return scan and fit_scan(self._domain, scan)


class _ReadAhead:
    """Reads a block at a time, so that each issue time need not go through all files again."""

    def __init__(self, archive: Archive, period_min: int | None) -> None:
        self._archive = archive
        self._period_min = period_min
        self._block: Readings | None = None
        self._span = 0, 0

    def stamped(self, after: Time, until: Time) -> Readings:
        if self._block is None or not (self._span[0] <= after and until <= self._span[1]):
            self._span = after, max(until, after + self._archive.minutes_at_once * MINUTE_S)
            self._block = self._archive.resolved(*self._span, self._period_min)
            self._archive.close_before(after - RESOLVE_LOOKBACK_S)
        return self._block.select(slice(*self._block.time.searchsorted([after, until], "right")))


def _scans_on_grid(archive: Archive, grid: Grid) -> list[ScanEntry]:
    """The archive's scans, less those of another place."""
    problems = {}
    for source, path in {entry.file.grid: entry.file.path for entry in archive.scans}.items():
        try:
            regrid(np.zeros(source.shape, np.float32), source, grid)
        except InputError as error:
            problems[source] = f"{path}: {error}"
    entries = [entry for entry in archive.scans if entry.file.grid not in problems]
    for problem in problems.values():
        if not (entries or archive.stations):
            raise InputError(problem)
        archive.warn(f"skipped the files on the grid of {problem}")
    return entries


def _check_in_reach(archive: Archive, domain: Domain) -> None:
    gridder = gridder_for(domain.grid, archive.stations, domain.gauges.reach_km)
    if np.isnan(gridder(np.zeros(len(archive.stations)))).all():
        advice = "check that lat and lon are not swapped"
        if (cell_km := max(domain.grid.cell_km)) > domain.gauges.reach_km:
            advice = f"its cells of {cell_km:.3g} km are too large; choose a finer --resolution"
        raise InputError(
            f"{archive.name}: no station lies within {domain.gauges.reach_km:g} km of the domain "
            f"{domain.name}; {advice}"
        )


def _note_out_of_reach(archive: Archive, domain: Domain) -> None:
    count = len(archive.stations)
    one_each = Readings(archive.stations, np.arange(count), *np.zeros((3, count), int))
    near = screen_readings(domain, one_each, Rejections()).station
    if len(near) < count:
        names = [station.name for station in archive.stations]
        archive.warn(
            f"{count - len(near):,} of {count:,} stations lie over {domain.gauges.reach_km:g} km "
            f"outside the grid and are not used, such as {np.delete(names, near)[0]}; "
            "check that lat and lon are not swapped"
        )

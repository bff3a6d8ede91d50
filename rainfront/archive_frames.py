"""A domain's frames from an archive: all of them in turn, or those behind an issue time."""

from collections.abc import Iterator, Sequence

import numpy as np

from rainfront.archive import LONGEST_PERIOD_S, Archive, ScanEntry
from rainfront.arrays import Integers
from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.frames import Frame, Frames, stack_frames
from rainfront.framing import fit_scan, make_frames, nominal_time, scan_period_s
from rainfront.grid import Grid
from rainfront.gridding import gridder_for
from rainfront.observations import Readings, Scan
from rainfront.periods import off_period_notes
from rainfront.regridding import regrid
from rainfront.times import MINUTE_S, Time, format_time

_SCAN_CELLS_AT_ONCE = 20_000_000
_SCANS_AT_ONCE = 50


class ArchiveFrames:
    """Frames lie one step apart, whatever the domain's cadence.

    With `file_periods`, readings that state no period take their file's usual spacing, and not
    the domain's `gauges.period_min`. A scan counts as stamped at its nominal time.
    """

    def __init__(self, archive: Archive, domain: Domain, *, file_periods: bool) -> None:
        self.archive = archive
        self.domain = domain.model_copy(update={"cadence_min": domain.step_min})
        self._default_min = domain.gauges.period_min if file_periods else None
        self._entries = _scans_on_grid(archive, domain.grid)
        if not self._entries:
            _check_in_reach(archive, domain)
        self._scan_ends = np.array([nominal_time(self.domain, e.time) for e in self._entries], int)
        periods_s = [scan_period_s(domain, entry.file.period_s) for entry in self._entries]
        self._scan_starts = self._scan_ends - np.array(periods_s, int)
        self._longest_period_s = LONGEST_PERIOD_S if archive.stations else max(periods_s)
        self.times: Integers = np.union1d(archive.gauge_times, self._scan_ends)
        self._scans: dict[int, Scan | None] = {}
        self._history: dict[Time, Frame | None] = {}
        self._block: Readings | None = None
        self._block_span = 0, 0
        self._periods_noted = False

    def frames(self) -> Iterator[Frame]:
        """Each frame in which something was observed, up to the time of the last observation."""
        for ticks in self._blocks():
            until = ticks[-1] + self._longest_period_s
            readings = self._readings(ticks[0] - self.domain.step_s, until)
            yield from self._make(ticks, readings, until)

    def past(self, issue_time: Time) -> Frames:
        """The frames behind a nowcast, from the observations stamped at or before `issue_time`."""
        domain, times = self.domain, self.domain.history_times(issue_time)
        readings = self._readings(times[0] - domain.step_s, issue_time)
        unchanged_until = self._unchanged_until(issue_time, readings)
        history = {t: f for t, f in self._history.items() if times[0] <= t <= unchanged_until}
        missing = [time for time in times if time not in history]
        made = {frame.time: frame for frame in self._make(missing, readings, issue_time)}
        self._history = {time: history.get(time) or made.get(time) for time in times}
        frames = [frame for frame in self._history.values() if frame is not None]
        return stack_frames(domain.grid, domain.step_min, times, frames)

    def latest_issue_time(self) -> Time:
        """The time of the last frame, leaving aside one station whose clock runs ahead."""
        ends = self._scan_ends[-1:].tolist()
        if self.archive.stations:
            ends.append(_end_of_network(self.archive, self.domain.step_s))
        end = max(ends)
        for ticks in reversed(list(self._blocks(at_most=self.domain.history_steps))):
            if ticks[0] <= end:
                ticks = range(ticks[0], min(ticks[-1], end) + 1, ticks.step)
                readings = self._readings(ticks[0] - ticks.step, ticks[-1])
                for tick in reversed([f.time for f in self._make(ticks, readings, ticks[-1])]):
                    if any(self._make([tick], readings, tick)):  # without later observations too
                        return tick
        raise self.nothing_observed()

    def issue_time_for(self, time: Time) -> Time:
        """`time` itself if an observation ends then, or else the end of the last whole step."""
        index = np.searchsorted(self.times, time)
        observed_then = index < len(self.times) and self.times[index] == time
        tick = self.domain.tick_at_or_before(nominal_time(self.domain, time))
        issue_time = time if observed_then else tick
        history_s = self.domain.history_steps * self.domain.step_s
        if not self.times[0] <= max(time, issue_time) < self.times[-1] + history_s:
            raise InputError(
                f"{format_time(time)} lies outside {self.archive.name}, which runs from "
                f"{format_time(self.times[0])} to {format_time(self.times[-1])}"
            )
        return issue_time

    def nothing_observed(self) -> InputError:
        return InputError(
            f"{self.archive.name}: no step of {self.domain.step_min} min is observed on the grid "
            "at the times asked for; check the domain's step and periods"
        )

    def _blocks(self, at_most: int | None = None) -> Iterator[range]:
        """Runs of ticks that fit in memory, skipping the long gaps between observations."""
        domain, step_s = self.domain, self.domain.step_s
        length = self.archive.minutes_at_once // domain.step_min
        if self._entries:
            cells = domain.grid.rows * domain.grid.columns
            scans_per_step = max(1, step_s // int(np.min(self._scan_ends - self._scan_starts)))
            scans = min(_SCANS_AT_ONCE, _SCAN_CELLS_AT_ONCE // cells)
            length = min(length, max(1, scans // scans_per_step))
        length = min(length, at_most or length)
        done = int(self.times[0]) - self._longest_period_s
        while (following := int(np.searchsorted(self.times, done, "right"))) < len(self.times):
            after = max(done, int(self.times[following]) - self._longest_period_s)
            ticks = domain.ticks(after, min(after + length * step_s, int(self.times[-1])))
            if not ticks:
                return
            yield ticks
            done = ticks[-1]

    def _make(self, ticks: Sequence[Time], readings: Readings, until: Time) -> Iterator[Frame]:
        after = ticks[0] - self.domain.step_s
        self.archive.close_before(after)
        last_end = min(until, ticks[-1] + self._longest_period_s)
        candidates = range(*np.searchsorted(self._scan_ends, [after, last_end], "right"))
        self._scans = {
            index: self._scans[index] if index in self._scans else self._fitted_scan(index)
            for index in candidates
            if self._scan_starts[index] < ticks[-1]
        }
        by_time = {scan.time: scan for scan in self._scans.values() if scan is not None}
        if readings and readings.time.max() > until:
            readings = readings.select(readings.time <= until)
        return make_frames(self.domain, ticks, readings, list(by_time.values()))

    def _fitted_scan(self, index: int) -> Scan | None:
        scan = self.archive.scan(self._entries[index])
        return scan and fit_scan(self.domain, scan)

    def _readings(self, after: Time, until: Time) -> Readings:
        """Reads a block ahead, so that each issue time need not go through all files again."""
        if self._block is None or not self._block_span[0] <= after <= until <= self._block_span[1]:
            self._block_span = after, max(until, after + self.archive.minutes_at_once * MINUTE_S)
            self._block = self.archive.readings(*self._block_span, default_min=self._default_min)
            self._note_periods(self._block)
        return self._block.select(
            slice(*np.searchsorted(self._block.time, [after, until], "right"))
        )

    def _note_periods(self, readings: Readings) -> None:
        if not self._periods_noted and not readings.period_min.all():
            for note in off_period_notes(readings, self.domain.gauges.period_min):
                self.archive.warn(note)
                self._periods_noted = True

    def _unchanged_until(self, issue_time: Time, readings: Readings) -> float:
        """The time up to which the last history's frames hold for this issue time too."""
        previous = max(self._history, default=issue_time)
        if previous >= issue_time:
            return -np.inf
        news = readings.select(readings.time > previous)
        periods_min = news.with_default_period(self.domain.gauges.period_min).period_min
        new_scans = slice(*np.searchsorted(self._scan_ends, [previous, issue_time], "right"))
        starts = np.r_[news.time - MINUTE_S * periods_min.astype(int), self._scan_starts[new_scans]]
        return float(starts.min(initial=previous))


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
        raise InputError(
            f"{archive.name}: no station lies within {domain.gauges.reach_km:g} km of the domain "
            f"{domain.name}; check that lat and lon are not swapped"
        )


def _end_of_network(archive: Archive, tolerance_s: int) -> Time:
    """The time of the last reading, unless one station of several runs on alone past the rest."""
    times, at_once = archive.gauge_times, archive.minutes_at_once
    end = int(times[-1])
    names, numbers = np.unique([station.name for station in archive.stations], return_inverse=True)
    last_times = np.full(len(names), -np.inf)
    if len(names) < 3:
        return end
    while len(times) and np.isfinite(last_times).sum() < 2:
        readings = archive.readings(int(times[-at_once:][0]) - 1, int(times[-1]))
        np.maximum.at(last_times, numbers[readings.station], readings.time)
        times = times[:-at_once]
    runner_up = np.sort(last_times)[-2]
    if not tolerance_s < end - runner_up < np.inf:
        return end
    archive.warn(
        f"only station {names[last_times.argmax()]} reports after {format_time(runner_up)}, which "
        "does not move the issue time; check its clock, or choose the time with --at"
    )
    return int(runner_up)

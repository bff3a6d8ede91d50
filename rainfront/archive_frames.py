"""A domain's frames from an archive: all of them in turn, or those behind an issue time."""

from collections.abc import Iterator, Sequence

import numpy as np

from rainfront.archive import LONGEST_PERIOD_S, Archive
from rainfront.arrays import Integers
from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.frames import Frame, Frames, stack_frames
from rainfront.framing import fit_scan, make_frames, nominal_time, scan_period_s
from rainfront.observations import Readings, Scan
from rainfront.periods import off_period_notes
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
        self._scan_ends = np.array([nominal_time(self.domain, e.time) for e in archive.scans], int)
        periods_s = [scan_period_s(domain, entry.file.period_s) for entry in archive.scans]
        self._scan_starts = self._scan_ends - np.array(periods_s, int)
        self._longest_period_s = LONGEST_PERIOD_S if archive.stations else max(periods_s)
        self.times: Integers = np.union1d(archive.gauge_times, self._scan_ends)
        self._scans: dict[int, Scan | None] = {}
        self._history: dict[Time, Frame | None] = {}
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
        end = self._end_of_network()
        for ticks in reversed(list(self._blocks(at_most=self.domain.history_steps))):
            if ticks[0] <= end:
                ticks = range(ticks[0], min(ticks[-1], end) + 1, ticks.step)
                readings = self._readings(ticks[0] - ticks.step, ticks[-1])
                for tick in reversed(ticks):
                    if any(self._make([tick], readings, tick)):
                        return tick
        raise self.nothing_observed()

    def issue_time_for(self, time: Time) -> Time:
        """`time` itself if an observation ends then, or else the end of the last whole step."""
        index = np.searchsorted(self.times, time)
        observed_then = index < len(self.times) and self.times[index] == time
        tick = self.domain.tick_at_or_before(nominal_time(self.domain, time))
        issue_time = time if observed_then else tick
        history_s = self.domain.history_steps * self.domain.step_s
        if not self.times[0] <= issue_time < self.times[-1] + history_s:
            raise InputError(
                f"{format_time(time)} lies outside {self.archive.name}, which runs from "
                f"{format_time(self.times[0])} to {format_time(self.times[-1])}"
            )
        return issue_time

    def nothing_observed(self) -> InputError:
        return InputError(
            f"{self.archive.name}: no step of {self.domain.step_min} min is observed anywhere on "
            "the grid; check the domain's place, step and periods"
        )

    def _blocks(self, at_most: int | None = None) -> Iterator[range]:
        """Runs of ticks that fit in memory, skipping the long gaps between observations."""
        domain, step_s = self.domain, self.domain.step_s
        length = self.archive.minutes_at_once // domain.step_min
        if self.archive.scans:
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
        entry = self.archive.scans[index]
        scan = self.archive.scan(entry)
        try:
            return scan and fit_scan(self.domain, scan)
        except InputError as error:
            raise InputError(f"{entry.file.path}: {error}") from None

    def _readings(self, after: Time, until: Time) -> Readings:
        readings = self.archive.readings(after, until, default_min=self._default_min)
        if not self._periods_noted and not readings.period_min.all():
            for note in off_period_notes(readings, self.domain.gauges.period_min):
                self.archive.warn(note)
                self._periods_noted = True
        return readings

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

    def _end_of_network(self) -> Time:
        end = int(self.times[-1])
        if len({station.name for station in self.archive.stations}) < 3 or self.archive.scans:
            return end
        last_times: dict[str, Time] = {}
        times, at_once = self.times, self.archive.minutes_at_once
        while len(times) and len(last_times) < 2:
            readings = self.archive.readings(int(times[-at_once:][0]) - 1, int(times[-1]))
            latest = np.full(len(readings.stations), -np.inf)
            np.maximum.at(latest, readings.station, readings.time)
            for number in np.argsort(-latest)[: np.isfinite(latest).sum()]:
                last_times.setdefault(readings.stations[number].name, int(latest[number]))
            times = times[:-at_once]
        if len(last_times) < 2:
            return end
        (name, first), (_, second), *_ = last_times.items()
        if first - second <= self.domain.step_s:
            return end
        self.archive.warn(
            f"only station {name} reports after {format_time(second)}, so the forecast starts "
            "there; check its clock, or choose the time with --at"
        )
        return second

"""A domain's frames from an archive: all of them in turn, or those behind an issue time."""

from collections.abc import Iterator, Sequence

import numpy as np

from rainfront.analysis.framing import Framing
from rainfront.analysis.observed import nominal_time
from rainfront.archive.notes import GaugeNotes
from rainfront.archive.observed import ArchiveObserved
from rainfront.archive.stream import LONGEST_PERIOD_S, Archive
from rainfront.arrays import Integers
from rainfront.covariates import Covariates
from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.frames import Frame, Frames, stack_frames
from rainfront.times import Time, format_time


class ArchiveFrames:
    """Frames lie one step apart, whatever the domain's cadence."""

    def __init__(self, archive: Archive, domain: Domain) -> None:
        self.archive = archive
        self.observed = ArchiveObserved(archive, domain)
        self.domain = domain.model_copy(update={"cadence_min": domain.step_min})
        periods_s = self.observed.scan_ends - self.observed.scan_starts
        self.longest_period_s = LONGEST_PERIOD_S if archive.stations else int(periods_s.max())
        self.times: Integers = np.union1d(archive.gauge_times, self.observed.scan_ends)
        self.notes = GaugeNotes(domain)
        self.covariates = Covariates(domain.grid, domain.covariates, archive.paths)
        self._history: dict[Time, Frame | None] = {}

    def frames(self) -> Iterator[Frame]:
        """Each settled frame with an observation, up to the time of the last observation."""
        for ticks in self._blocks(self.archive.minutes_at_once // self.domain.step_min):
            framing = Framing(self.domain, self.observed, ticks)
            self.notes.add(framing.gauges, ticks)
            yield from framing.frames(settled=True)

    def past(self, issue_time: Time) -> Frames:
        """The frames behind a nowcast, from the observations stamped at or before `issue_time`."""
        domain, times = self.domain, self.domain.history_times(issue_time)
        unchanged_until = self._unchanged_until(issue_time)
        history = {t: f for t, f in self._history.items() if times[0] <= t <= unchanged_until}
        missing = [time for time in times if time not in history]
        framing = self._as_known(missing)
        self.notes.add(framing.gauges, missing)
        made = {frame.time: frame for frame in framing.frames(settled=False)}
        self._history = {time: history.get(time) or made.get(time) for time in times}
        frames = [frame for frame in self._history.values() if frame is not None]
        return stack_frames(domain.grid, domain.step_min, times, frames, self.covariates)

    def latest_issue_time(self) -> Time:
        """The time of the last scan or frame, leaving aside one station whose clock runs ahead."""
        scanned = next(filter(self._has_frame, self.observed.scan_ends[::-1].tolist()), None)
        gauged = self._last_gauged_tick() if self.archive.stations else None
        if scanned is None and gauged is None:
            self.past(int(self.times[-1]))  # its notes may tell why
            raise self.nothing_observed()
        return max(time for time in (scanned, gauged) if time is not None)

    def issue_time_for(self, time: Time) -> Time:
        """`time` itself if an observation ends then, or else the end of the last whole step.

        Where the scans known by then make no frame of that step, it is the last scan's time.
        """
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
        ends = self.observed.scan_ends
        recent = ends[slice(*ends.searchsorted([tick - self.domain.step_s, time], "right"))]
        if not observed_then and len(recent) and not self._has_frame(tick):
            return int(recent[-1])
        return issue_time

    def nothing_observed(self) -> InputError:
        return InputError(f"{self.archive.name}: {self._why_no_frame()}")

    def _why_no_frame(self) -> str:
        if not self.archive.has_known_rain():
            return "every value of rain is missing"
        refs = self.observed.scan_refs(int(self.times[0]) - 1, int(self.times[-1]))
        scans = filter(None, map(self.observed.scan, refs))
        if refs and all(np.isnan(scan.rates_mm_h).all() for scan in scans):
            return (
                f"its known values cover half of no cell of {max(self.domain.grid.cell_km):.3g} "
                "km; check the domain's place, or choose a finer --resolution"
            )
        advice = self.notes.lines()[-1:] or ["check the domain's step and periods"]
        return (
            f"no step of {self.domain.step_min} min is observed on the grid "
            f"at the times asked for; {advice[0]}"
        )

    def _last_gauged_tick(self) -> Time | None:
        end = _end_of_network(self.archive, self.domain.step_s)
        for ticks in reversed(list(self._blocks(self.domain.history_steps))):
            if ticks[0] <= end:
                ticks = range(ticks[0], min(ticks[-1], end) + 1, ticks.step)
                framing = self._as_known(ticks)
                times = [frame.time for frame in framing.frames(settled=False)]
                for tick in filter(self._has_frame, reversed(times)):
                    return tick
        return None

    def _has_frame(self, time: Time) -> bool:
        """Without later observations."""
        frames = self._as_known([time]).frames(settled=False)
        return any(not np.isnan(frame.rates_mm_h).all() for frame in frames)

    def _blocks(self, length: int) -> Iterator[range]:
        """Runs of ticks, skipping the long gaps between observations."""
        domain, step_s = self.domain, self.domain.step_s
        done = int(self.times[0]) - self.longest_period_s
        while (following := int(np.searchsorted(self.times, done, "right"))) < len(self.times):
            after = max(done, int(self.times[following]) - self.longest_period_s)
            ticks = domain.ticks(after, min(after + length * step_s, int(self.times[-1])))
            if not ticks:
                return
            yield ticks
            done = ticks[-1]

    def _as_known(self, ticks: Sequence[Time]) -> Framing:
        """For the frames as they stand at the last of `ticks`."""
        return Framing(self.domain, self.observed.known_at(ticks[-1]), ticks)

    def _unchanged_until(self, issue_time: Time) -> float:
        """The time up to which the last history's frames hold for this issue time too."""
        previous = max(self._history, default=issue_time)
        if not 0 < issue_time - previous < self.domain.history_steps * self.domain.step_s:
            return -np.inf
        starts, _ = self.observed.known_at(issue_time).periods(previous, issue_time)
        return float(starts.min(initial=previous))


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

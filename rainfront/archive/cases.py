"""The cases of an archive: for each issue time, what was known then and what fell afterwards."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rainfront.analysis.framing import Framing
from rainfront.archive.frames import ArchiveFrames
from rainfront.archive.stream import Archive
from rainfront.arrays import Floats, Mask
from rainfront.domain import Domain
from rainfront.frames import Frame, Frames, stack_frames
from rainfront.times import DAY_S, MINUTE_S, Time
from rainfront.verification import GaugeTruth, Truth

_CELLS_AT_ONCE = 10_000_000


class Case(NamedTuple):
    """One issue time, standing for a run of `repeats` that differ in nothing but the time."""

    issue_time: Time
    last_issue_time: Time
    repeats: int
    past: Frames
    truth: Truth


class _Step(NamedTuple):
    """A frame and its station rates, from all observations."""

    first_made: Frame | None
    frame: Frame | None  # as it settles
    station_rates_mm_h: Floats
    # Whether an observation that ends later has a share in the frame.
    revised_later: bool
    # Equal for dry steps that are unknown in the same places, and for no others.
    likeness: Hashable


class ArchiveCases(ArchiveFrames):
    """Holds only the frames around the present issue times, which need not lie on steps."""

    def __init__(self, archive: Archive, domain: Domain) -> None:
        super().__init__(archive, domain)
        self._live_domain = domain
        self._steps: dict[Time, _Step] = {}

    def live_issue_times(self) -> list[Time]:
        """Every tick of the domain's cadence that may have a frame."""
        domain = self._live_domain
        before_s, after_s = self.longest_period_s, domain.step_s
        runs = np.split(self.times, 1 + np.flatnonzero(np.diff(self.times) > before_s + after_s))
        spans = (domain.ticks(int(run[0]) - before_s, int(run[-1]) + after_s - 1) for run in runs)
        return [tick for span in spans for tick in span]

    def cases(self, issue_times: Sequence[Time]) -> Iterator[Case]:
        """In order, less the times that have no frame or are followed by none."""
        block_s = self._block_s
        for _, block in groupby(issue_times, lambda time: (time // DAY_S, time // block_s)):
            due = list(block)
            self._load(due)
            for _, alike in groupby(filter(self._is_case, due), self._likeness):
                times = list(alike)
                past = self._past(times[0])
                if not past.nothing_known():
                    yield Case(times[0], times[-1], len(times), past, self._truth(times[0]))

    @property
    def _block_s(self) -> int:
        steps = max(1, _CELLS_AT_ONCE // (self.domain.grid.rows * self.domain.grid.columns))
        return min(steps * self.domain.step_s, self.archive.minutes_at_once * MINUTE_S, DAY_S)

    def _lead_times(self, issue_time: Time) -> range:
        return self.domain.forecast_times(issue_time, self.domain.lead_steps)

    def _is_case(self, time: Time) -> bool:
        steps = self._steps
        return bool(steps[time].first_made) and any(steps[t].frame for t in self._lead_times(time))

    def _likeness(self, issue_time: Time) -> Hashable:
        if self._steps[issue_time].revised_later:
            return issue_time
        times = (*self.domain.history_times(issue_time), *self._lead_times(issue_time))
        return tuple(self._steps[time].likeness for time in times)

    def _past(self, issue_time: Time) -> Frames:
        if self._steps[issue_time].revised_later:
            return self.past(issue_time)
        times = self.domain.history_times(issue_time)
        return self._stacked(times, [self._steps[time].first_made for time in times])

    def _truth(self, issue_time: Time) -> Truth:
        times, stations = self._lead_times(issue_time), self.archive.stations
        rates_mm_h = np.array([self._steps[time].station_rates_mm_h for time in times])
        observed = self._stacked(times, [self._steps[time].frame for time in times])
        return Truth(observed, GaugeTruth(stations, rates_mm_h) if stations else None)

    def _stacked(self, times: range, frames: list[Frame | None]) -> Frames:
        domain, made = self.domain, list(filter(None, frames))
        return stack_frames(domain.grid, domain.step_min, times, made, self.covariates)

    def _load(self, issue_times: list[Time]) -> None:
        domain = self.domain
        offsets_s = domain.step_s * np.arange(1 - domain.history_steps, domain.lead_steps + 1)
        needed = np.unique(np.add.outer(issue_times, offsets_s)).tolist()
        self._steps = {t: step for t, step in self._steps.items() if needed[0] <= t <= needed[-1]}
        missing = [time for time in needed if time not in self._steps]
        for _, block in groupby(missing, lambda time: (time - missing[0]) // self._block_s):
            ticks = list(block)
            self._steps.update(zip(ticks, self._make_steps(ticks), strict=True))

    def _make_steps(self, ticks: list[Time]) -> Iterator[_Step]:
        framing = Framing(self.domain, self.observed, ticks)
        self.notes.add(framing.gauges, ticks)
        settled = first = {frame.time: frame for frame in framing.frames(settled=True)}
        rates_mm_h: Floats = np.empty((len(ticks), 0))
        if framing.gauges:
            first = {frame.time: frame for frame in framing.frames(settled=False)}
            rates_mm_h = framing.gauges.measured_mm_h(ticks)
        for tick, at_stations, revised in zip(
            ticks, rates_mm_h, self._inside_a_period(ticks), strict=True
        ):
            both = first.get(tick), settled.get(tick)
            likeness = tuple(_likeness(frame, at_stations) for frame in both)
            yield _Step(*both, at_stations, revised, likeness)

    def _inside_a_period(self, ticks: list[Time]) -> Mask:
        starts, ends = self.observed.periods(ticks[0], ticks[-1])
        return np.sort(starts).searchsorted(ticks) > np.sort(ends).searchsorted(ticks, "right")


def _likeness(frame: Frame | None, station_rates_mm_h: Floats) -> Hashable:
    fields = [station_rates_mm_h, frame.rates_mm_h] if frame else [station_rates_mm_h]
    if any((field > 0).any() for field in fields):
        return object()
    return frame and frame.observed_by, *(np.packbits(np.isnan(f)).tobytes() for f in fields)

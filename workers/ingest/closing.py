"""When frames close, are revised and settle."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from rainfront.analysis.framing import Framing, ticks_touched
from rainfront.analysis.gauge_steps import context_s
from rainfront.frames import Frame
from rainfront.storage import frames, gauge_hours, readings, scans
from rainfront.storage.frames import StoredFrame
from rainfront.storage.observed import StoredObserved
from rainfront.storage.spans import Span
from rainfront.times import HOUR_S, MINUTE_S, Time
from workers.backend import Backend
from workers.tracing import note_times

_BLOCK_S = 4 * HOUR_S


@dataclass
class Closing:
    """One ingest job's work on a domain's frames, within its transaction."""

    backend: Backend
    observed: StoredObserved
    made: list[Time] = field(default_factory=list)
    revised: list[Time] = field(default_factory=list)
    too_late: int = 0
    settled: int = 0

    def __post_init__(self) -> None:
        self._sql, self._domain = self.observed.connection, self.observed.stored.domain
        self._id = self.observed.stored.id

    def take_changes(self, changed: list[Span]) -> None:
        """Revise the frames that depend on new observations; open the ticks that have none yet."""
        ticks = sorted({tick for span in changed for tick in ticks_touched(self._domain, *span)})
        note_times(frames=ticks)
        affected: dict[Time, StoredFrame] = {}
        for block in _blocks(ticks):
            gauge_hours.forget(self._sql, self._id, block[0] - self._domain.step_s, block[-1])
            # Checks and clutter look back, so later frames may change too.
            reach = block[-1] + context_s(self._domain)[0]
            found = {f.time: f for f in frames.between(self._sql, self._id, block[0], reach)}
            frames.mark_open(self._sql, self._id, set(block) - set(found))
            self.too_late += sum(found[tick].settled for tick in block if tick in found)
            affected |= {time: frame for time, frame in found.items() if not frame.settled}
        self._revise(affected.values())

    def remake_unsettled(self, newest: float) -> None:
        """After a verdict on a gauge, which may also give rain to ticks that had none."""
        self._revise(frames.unsettled(self._sql, self._id))
        ticks = self._domain.ticks(int(newest - self._domain.settle_min * MINUTE_S), int(newest))
        made = {ref.time for ref in frames.refs_at(self._sql, self._id, ticks)}
        frames.mark_open(self._sql, self._id, set(ticks) - made)

    def _revise(self, old_frames: Iterable[StoredFrame]) -> None:
        for frame, old in self._remake(old_frames, settled=False):
            self._keep(frames.revise(self._sql, self._id, frame, old), self.revised)

    def close_ready_ticks(self, now: float, newest_tick: float) -> None:
        """Close the newest tick whose sources have reported or whose grace is over, and older."""
        ticks = frames.list_open(self._sql, self._id, newest_tick)
        overdue = now - self._domain.grace_min * MINUTE_S
        while ticks and ticks[-1] > overdue and not self._all_reported(ticks[-1]):
            ticks.pop()
        for block in _blocks(ticks):
            for frame in self._make(block, settled=False):
                saved = frames.add(self._sql, self._id, frame, self.settle_time(frame.time, now))
                self._keep(saved, self.made)
        if ticks:
            frames.mark_closed(self._sql, self._id, ticks[-1])

    def settle_time(self, tick: Time, now: float) -> Time:
        """Counted from when a frame is first made, and rounded up to settle several at once."""
        due = max(tick, now) + self._domain.settle_min * MINUTE_S
        together_s = self._domain.step_s if self._domain.cadence_min < self._domain.step_min else 1
        return math.ceil(due / together_s) * together_s

    def settle(self, now: float) -> None:
        """Make the frames that are due one last time, and fix them."""
        if due := frames.unsettled(self._sql, self._id, due_by=now):
            for frame, old in self._remake([old for old in due if old.gauge_count], settled=True):
                frames.revise(self._sql, self._id, frame, old, as_input=False)
            frames.settle(self._sql, self._id, now)
            self.settled += len(due)

    def _make(self, ticks: list[Time], settled: bool) -> Iterator[Frame]:
        framing = Framing(self._domain, self.observed, ticks)
        if gauges := framing.gauges:
            span = ticks[0] - self._domain.step_s, ticks[-1]
            readings.save_flags(self._sql, self._id, gauges.checked, gauges.flags, *span)
            gauge_hours.forget(self._sql, self._id, *span)
        return framing.frames(settled=settled)

    def _remake(
        self, old_frames: Iterable[StoredFrame], *, settled: bool
    ) -> Iterator[tuple[Frame, StoredFrame]]:
        left = {old.time: old for old in old_frames}
        for block in _blocks(sorted(left)):
            for frame in self._make(block, settled):
                yield frame, left.pop(frame.time)
        for old in left.values():  # a correction can withdraw all that was known
            yield Frame(old.time, np.full(self._domain.grid.shape, np.nan), old.observed_by), old

    def _keep(self, saved: tuple[frames.FrameRef, bytes] | None, times: list[Time]) -> None:
        if saved:
            self.backend.remember_frame(self._domain, *saved)
            times.append(saved[0].time)

    def _all_reported(self, tick: Time) -> bool:
        """Whether a source has reached the tick, and so has each that is due within its grace."""
        after = tick - self._domain.step_s
        near = scans.list_near(self._sql, self._id, after, tick)
        radars = np.unique([scan.source for scan in near], return_inverse=True)[1]
        columns = [(-1 - radars, *np.array([scan[:2] for scan in near], int).reshape(-1, 2).T)]
        if self.observed.stations:
            gauges = self.observed.readings(after, tick)
            columns.append((gauges.station, gauges.time, gauges.period_min.astype(int) * MINUTE_S))
        sources, times, periods_s = map(np.concatenate, zip(*columns, strict=True))
        reported = sources[(times >= tick) & (times - periods_s < tick)]
        next_times, grace_end = times + periods_s, tick + self._domain.grace_min * MINUTE_S
        due = sources[(times < tick) & (next_times >= after) & (next_times <= grace_end)]
        return bool(reported.size and np.isin(due, reported).all())


def _blocks(ticks: list[Time]) -> Iterator[list[Time]]:
    """Runs of ticks that lie close enough together to be made at once."""
    return (list(run) for _, run in itertools.groupby(ticks, lambda t: (t - ticks[0]) // _BLOCK_S))

"""When frames close, are revised and settle, and the nowcasts that follow from that."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Connection

from rainfront.arrays import Integers
from rainfront.clock import Clock
from rainfront.frames import Frame
from rainfront.framing import make_frames, ticks_touched
from rainfront.observations import Readings, Station
from rainfront.storage import frames, jobs, observations
from rainfront.storage.domains import StoredDomain
from rainfront.storage.frames import StoredFrame
from rainfront.storage.observations import Span
from rainfront.times import HOUR_S, MINUTE_S, Time
from workers import ordering
from workers.backend import Backend

_CELLS_PER_BLOCK = 20_000_000


@dataclass
class Closing:
    """One ingest job's work on a domain's frames, within its transaction."""

    backend: Backend
    connection: Connection
    stored: StoredDomain
    stations: tuple[Station, ...]
    clock: Clock
    wall_time: float
    made: list[Time] = field(default_factory=list)
    revised: list[Time] = field(default_factory=list)
    too_late: int = 0
    nowcast_jobs: list[int] = field(default_factory=list)

    @property
    def _now(self) -> float:
        return self.clock.now(self.wall_time) or 0

    def take_changes(self, changed: list[Span], settled_by: float | None) -> None:
        """Revise the frames that new observations overlap; open the ticks that have none yet."""
        ticks = sorted({t for span in changed for t in ticks_touched(self.stored.domain, *span)})
        for block in self._blocks(ticks):
            found = frames.between(self.connection, self.stored.id, block[0], block[-1])
            existing = {frame.time: frame for frame in found}
            frames.mark_open(self.connection, self.stored.id, set(block) - set(existing))
            touched = [existing[tick] for tick in block if tick in existing]
            unsettled = [
                frame
                for frame in touched
                if not frame.settled and (settled_by is None or settled_by < frame.settle_time)
            ]
            self.too_late += len(touched) - len(unsettled)
            if unsettled:
                self._revise(unsettled)

    def close_ready_ticks(self) -> None:
        """Close the newest tick whose sources have reported or whose grace is over, and older."""
        ticks = frames.list_open(
            self.connection, self.stored.id, self.clock.newest_tick(self.wall_time)
        )
        overdue = self._now - self.stored.domain.grace_min * MINUTE_S
        while ticks and ticks[-1] > overdue and not self._all_reported(ticks[-1]):
            ticks.pop()
        for block in self._blocks(ticks):
            for frame in self._make(block):
                self._save(frame, None)
                self.made.append(frame.time)
        if ticks:
            frames.mark_closed(self.connection, self.stored.id, ticks[-1])

    def order_nowcasts(self) -> None:
        """One for each new frame, and a new revision of the latest if late data changed it."""
        if not (self.made or self.revised):
            return
        until = self.clock.newest_tick(self.wall_time)
        made = set(self.made)
        current = frames.between(self.connection, self.stored.id, None, until, len(made) + 1)
        newest_before = next((frame.time for frame in current if frame.time not in made), None)
        for time in self.made:
            # Frames that fill in the distant past are for the archive alone.
            if newest_before is None or time > newest_before - max(HOUR_S, self._settle_s):
                self.nowcast_jobs.append(ordering.order_served(self.connection, self.stored, time))
        if current and current[0].time == newest_before:
            history = self.stored.domain.history_times(current[0].time)
            if any(time in history for time in self.made + self.revised):
                job_id = ordering.order_revision(self.connection, self.stored, current[0].time)
                self.nowcast_jobs.append(job_id)

    @property
    def _settle_s(self) -> int:
        return int(self.stored.domain.settle_min * MINUTE_S)

    def _revise(self, old_frames: list[StoredFrame]) -> None:
        remade = {frame.time: frame for frame in self._make([old.time for old in old_frames])}
        for old in old_frames:
            # A correction can withdraw all that was known.
            frame = remade.get(old.time) or Frame(
                old.time, np.full(self.stored.domain.grid.shape, np.nan), old.observed_by
            )
            if self._save(frame, old):
                self.revised.append(old.time)

    def _make(self, ticks: list[Time]) -> Iterator[Frame]:
        after, until = ticks[0] - self.stored.domain.step_s, ticks[-1]
        scans = observations.load_scans(self.connection, self.stored, after, until)
        return make_frames(self.stored.domain, ticks, self._readings(after, until), scans)

    def _save(self, frame: Frame, old: StoredFrame | None) -> bool:
        settle_time = int(max(frame.time, self._now)) + self._settle_s
        saved = frames.save(self.connection, self.stored.id, frame, old, settle_time)
        if saved:
            self.backend.remember_frame(self.stored.domain, *saved)
        return saved is not None

    def _readings(self, after: Time, until: Time) -> Readings | None:
        if not self.stations:
            return None
        return observations.load_readings(
            self.connection, self.stored.id, self.stations, after, until
        )

    def _all_reported(self, tick: Time) -> bool:
        after = tick - self.stored.domain.step_s
        if readings := self._readings(after, tick):
            periods_s = readings.period_min.astype(np.int64) * MINUTE_S
            if _any_awaited(readings.station, readings.time, periods_s, after, tick):
                return False
        scans = observations.list_scans(self.connection, self.stored.id, after, tick)
        sources = np.unique([source for source, _ in scans], return_inverse=True)[1]
        times, periods_s = np.array([span for _, span in scans], np.int64).reshape(-1, 2).T
        return not _any_awaited(sources, times, periods_s, after, tick)

    def _blocks(self, ticks: list[Time]) -> Iterator[list[Time]]:
        """Runs of ticks that lie close enough together to be made at once."""
        domain = self.stored.domain
        steps = max(1, _CELLS_PER_BLOCK // (domain.grid.rows * domain.grid.columns))
        span_s = min(steps * domain.step_s, 2 * HOUR_S)
        return (list(block) for _, block in itertools.groupby(ticks, lambda t: t // span_s))


def _any_awaited(
    sources: Integers, times: Integers, periods_s: Integers, after: Time, tick: Time
) -> bool:
    """Whether a source that was due to report in (`after`, `tick`] has not reached `tick`."""
    expected = sources[(times < tick) & (times + periods_s >= after)]
    reported = sources[(times >= tick) & (times - periods_s < tick)]
    return not np.isin(expected, reported).all()


def settle(
    connection: Connection, stored: StoredDomain, clock: Clock, wall_time: float, *, was: Clock
) -> float | None:
    """Settle what is due, and release the jobs that waited for it. Gives when to look again."""
    now = clock.now(wall_time)
    if now is None:
        return None
    grace_s, settle_s = stored.domain.grace_min * MINUTE_S, stored.domain.settle_min * MINUTE_S
    if clock.confirmed and not was.confirmed:
        frames.settle_no_later_than(connection, stored.id, now, int(now + settle_s))
    frames.settle(connection, stored.id, now)

    deadlines: list[float] = []
    final_until = now - settle_s - grace_s
    if unsettled := frames.first_unsettled(connection, stored.id):
        final_until = min(final_until, unsettled[0] - 1)
        deadlines.append(unsettled[1])
    if (due_time := jobs.release_due(connection, stored.id, final_until)) is not None:
        deadlines.append(due_time + settle_s + grace_s)
    if (tick := frames.first_open(connection, stored.id)) is not None:
        deadlines.append(tick + grace_s)
    return min((clock.wall_time_of(time) for time in deadlines if time > now), default=None)

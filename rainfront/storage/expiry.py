"""Which rows have outlived their retention, and their deletion in small batches."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, Table, and_, delete, func, select, union

from rainfront.storage import nowcasts, tables, thinning
from rainfront.storage.domains import StoredDomain
from rainfront.storage.job_order import ISSUE_TIME
from rainfront.storage.jobs import KINDS
from rainfront.storage.retention_marks import Marks, read_marks
from rainfront.storage.tables import frame_revisions, frames, jobs, open_ticks, uploads
from rainfront.times import HOUR_S, Time

ALWAYS: Time = 2**40
NEVER: Time = -ALWAYS

# For a feed that sends jobs or failures faster than they age.
MOST_FINISHED_JOBS = 100_000  # of each kind and outcome
MOST_FAILED_BYTES = 1_000_000_000

# How far before its time unfinished work may read. A verification's time is the end of its horizon.
_NOWCAST_REACH_S = 6 * HOUR_S
_SCAN_REACH_S = 8 * HOUR_S
_INPUT_REACH_S = 16 * HOUR_S
_WATCH_REACH_S = 80 * HOUR_S
_REACH_AHEAD_S = 3 * HOUR_S

_ROWS_AT_ONCE = 100
_CELLS_AT_ONCE = 1_000_000


class Rows(NamedTuple):
    """The rows that meet a condition, taken in the order of a time or an id."""

    key: Column[Any]
    condition: ColumnElement[bool]


class Expired(NamedTuple):
    rows: Rows
    keys_at_once: int = _ROWS_AT_ONCE
    reach_s: int | None = None  # they stay while there is unfinished work within this after them
    parts: Rows | None = None  # rows of another table that have the same keys, and go with them


def cutoff(connection: Connection, table: Table, domain_id: int, now: float, days: float) -> Time:
    """The time since which `table` holds `days` of data, counting only hours that have some.

    So an outage ages nothing, and nor does a clock that jumps.
    """
    hour = (table.c.time // HOUR_S).label("hour")
    past = select(hour).where(table.c.domain_id == domain_id, table.c.time <= int(now)).distinct()
    oldest = connection.scalar(past.order_by(hour.desc()).offset(math.ceil(24 * days)).limit(1))
    return NEVER if oldest is None else oldest * HOUR_S


@dataclass(frozen=True)
class Expiry:
    """What has expired in one version of a domain.

    `before(table, days)` is the time before which the rows of `table` are over `days` old.
    """

    connection: Connection
    stored: StoredDomain
    before: Callable[[Table, float], Time]

    def expired(self) -> Iterator[Expired]:
        yield from self._jobs()
        yield from self._nowcasts()
        yield from self._frames()
        yield from self._observations()
        yield from self._fine_scores()

    def thinnable(self) -> tuple[Time, Time]:
        """The times between which scores need no fine sums."""
        return self._spared_until, self.before(
            frames, self.stored.domain.retention.score_detail_days
        )

    @cached_property
    def _spared(self) -> Marks:
        if self.stored.domain.retention.prune_inherited:
            return Marks()
        return read_marks(self.connection, self.stored.id)

    @property
    def _spared_until(self) -> Time:
        return self._spared.inherited_time or NEVER

    @cached_property
    def _oldest_kept(self) -> tuple[Time, int]:
        """The issue time and job of the nowcast that was the latest at the cutoff."""
        before = self.before(frames, self.stored.domain.retention.nowcast_days)
        kept = nowcasts.latest(self.connection, self.stored.id, before)
        return (kept.issue_time, nowcasts.job_of(self.connection, kept.id)) if kept else (NEVER, 0)

    def _older(self, time: Column[Any], before: Time, *more: ColumnElement[bool]) -> Rows:
        mine = time.table.c.domain_id == self.stored.id
        return Rows(time, and_(mine, time > self._spared_until, time < before, *more))

    def _grids_at_once(self, layers: int = 1) -> int:
        cells = layers * math.prod(self.stored.domain.grid.shape)
        return min(_ROWS_AT_ONCE, math.ceil(_CELLS_AT_ONCE / cells))

    def _jobs(self) -> Iterator[Expired]:
        """Ids follow the order of events, so they age a job on the domain's clock."""
        later = jobs.alias()
        awaited = select(later.c.after_job_id).where(
            _unfinished(later, self.stored.id), later.c.after_job_id.is_not(None)
        )
        free = jobs.c.domain_id == self.stored.id, jobs.c.id > (self._spared.inherited_job_id or 0)
        yield from self._failed_bodies(and_(*free, jobs.c.state == "failed"))
        for kind in KINDS:
            for state in ("succeeded", "failed"):
                alike = and_(*free, jobs.c.kind == kind, jobs.c.state == state)
                newest = select(jobs.c.id).where(alike).order_by(jobs.c.id.desc())
                surplus = self.connection.scalar(newest.offset(MOST_FINISHED_JOBS).limit(1)) or 0
                old = jobs.c.id < max(surplus + 1, self._oldest_kept[1])
                bodies = Rows(uploads.c.job_id, uploads.c.job_id.is_not(None))
                yield Expired(
                    Rows(jobs.c.id, and_(alike, old, jobs.c.id.not_in(awaited))),
                    keys_at_once=1 if state == "failed" else _ROWS_AT_ONCE,  # bodies may be large
                    parts=bodies,
                )

    def _failed_bodies(self, failed: ColumnElement[bool]) -> Iterator[Expired]:
        is_failed = uploads.c.job_id.in_(select(jobs.c.id).where(failed))
        sizes = select(uploads.c.job_id, func.length(uploads.c.body)).where(is_failed)
        room = MOST_FAILED_BYTES
        for job_id, size in self.connection.execute(sizes.order_by(uploads.c.job_id.desc())).all():
            if (room := room - size) < 0:
                yield Expired(Rows(uploads.c.job_id, is_failed & (uploads.c.job_id <= job_id)), 1)
                return

    def _nowcasts(self) -> Iterator[Expired]:
        """One that was ordered lately stays, whichever time it was issued for."""
        table, (issue_time, job_id) = tables.nowcasts, self._oldest_kept
        rows = self._older(table.c.issue_time, issue_time, table.c.job_id < job_id)
        yield Expired(rows, self._grids_at_once(self.stored.domain.lead_steps), _NOWCAST_REACH_S)

    def _frames(self) -> Iterator[Expired]:
        domain, at_once = self.stored.domain, self._grids_at_once()
        before = self.before(frames, domain.retention.frame_days)
        revisions = self._older(frame_revisions.c.time, before)
        yield Expired(self._older(frames.c.time, before), at_once, _WATCH_REACH_S, revisions)

        in_use = select(frames.c.time).where(
            frames.c.domain_id == frame_revisions.c.domain_id,
            frames.c.time == frame_revisions.c.time,
            frames.c.input_revision <= frame_revisions.c.revision,
        )
        unnamed_before = domain.history_times(self._oldest_kept[0])[0]
        superseded = self._older(frame_revisions.c.time, unnamed_before, ~in_use.exists())
        yield Expired(superseded, at_once, _INPUT_REACH_S)

    def _observations(self) -> Iterator[Expired]:
        settings = self.stored.domain.retention
        scans = self._older(tables.scans.c.time, self.before(tables.scans, settings.scan_days))
        yield Expired(scans, self._grids_at_once(), _SCAN_REACH_S)
        before = self.before(tables.gauge_minutes, settings.reading_days)
        # Readings first: one that had lost its flag would be believed.
        for table in (tables.gauge_minutes, tables.gauge_flags):
            yield Expired(self._older(table.c.time, before), reach_s=_WATCH_REACH_S)

    def _fine_scores(self) -> Iterator[Expired]:
        table, thinned = tables.scores, thinning.thinned_times(self.connection, self.stored.id)
        for span_s in thinning.FINE_SPANS_S:
            fine = table.c.kind == "tally", table.c.span_s == span_s
            start = table.c.start_time
            rows = self._older(start, thinned.stop, start >= thinned.start, *fine)
            yield Expired(rows, keys_at_once=20, reach_s=_NOWCAST_REACH_S + HOUR_S)


def next_keys(connection: Connection, expired: Expired, after: int) -> list[int]:
    key, condition = expired.rows
    query = select(key).where(key > after, condition).distinct().order_by(key)
    return list(connection.scalars(query.limit(expired.keys_at_once)))


def delete_keys(connection: Connection, domain_id: int, expired: Expired, keys: list[int]) -> None:
    """Hold the domain's lock, so that no work is ordered between the look and the deletion."""
    if (reach_s := expired.reach_s) is not None:
        work = _work_times(connection, domain_id, keys[0] - _REACH_AHEAD_S, keys[-1] + reach_s)
        keys = [
            key
            for key in keys
            if bisect_left(work, key - _REACH_AHEAD_S) == bisect_left(work, key + reach_s + 1)
        ]
    for key, condition in filter(None, (expired.parts, expired.rows)):
        connection.execute(delete(key.table).where(key.in_(keys), condition))


def _work_times(connection: Connection, domain_id: int, first: Time, last: Time) -> list[float]:
    """The times, in order, for which frames, nowcasts or scores are still to be made."""
    unsettled = (frames.c.domain_id == domain_id) & (frames.c.settled == False)  # noqa: E712
    kinds_of_work = (
        (frames.c.time, unsettled),
        (open_ticks.c.time, open_ticks.c.domain_id == domain_id),
        (jobs.c.due_time, _unfinished(jobs, domain_id)),
        (ISSUE_TIME, _unfinished(jobs, domain_id)),
    )
    times = (select(time).where(to_do, time.between(first, last)) for time, to_do in kinds_of_work)
    return sorted(connection.scalars(union(*times)))


def _unfinished(table: Any, domain_id: int) -> ColumnElement[bool]:
    return (table.c.domain_id == domain_id) & table.c.state.in_(["waiting", "pending", "running"])

"""The frame archive, and the ticks that are still open."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, TypeAlias

import numpy as np
from sqlalchemy import (
    ColumnElement,
    Connection,
    Join,
    and_,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from rainfront.covariates import Covariates
from rainfront.domain import Domain
from rainfront.frames import Frame, Frames, ObservedBy, stack_frames
from rainfront.storage.database import upsert
from rainfront.storage.packing import digest_of, pack_frame, unpack_frame
from rainfront.storage.tables import frame_revisions, frames, open_ticks
from rainfront.times import Time


class FrameRef(NamedTuple):
    """One revision of a frame. The digest is of its bytes, and is its key in the ring."""

    time: Time
    revision: int
    digest: str
    observed_by: ObservedBy


PackedFrames: TypeAlias = dict[FrameRef, bytes]


@dataclass(frozen=True)
class StoredFrame:
    """A frame's current revision, without its grid."""

    time: Time
    revision: int
    settle_time: Time
    settled: bool
    digest: str
    observed_by: ObservedBy
    known_fraction: float
    max_mm_h: float | None
    gauge_count: int
    radars: list[str]

    @property
    def ref(self) -> FrameRef:
        return FrameRef(self.time, self.revision, self.digest, self.observed_by)


def _joined_on(revision: ColumnElement[int]) -> Join:
    same = [frames.c[name] == frame_revisions.c[name] for name in ("domain_id", "time")]
    return frames.join(frame_revisions, and_(*same, revision == frame_revisions.c.revision))


_COLUMNS = {**dict(frame_revisions.c.items()), **dict(frames.c.items())}
_CURRENT = select(*(_COLUMNS[each.name] for each in fields(StoredFrame))).select_from(
    _joined_on(frames.c.revision)
)


def between(
    connection: Connection,
    domain_id: int,
    start: float | None,
    end: float | None,
    limit: int | None = None,
) -> list[StoredFrame]:
    """The frames with `start` <= time <= `end`, newest first."""
    query = _CURRENT.where(frames.c.domain_id == domain_id)
    if start is not None:
        query = query.where(frames.c.time >= int(start))
    if end is not None:
        query = query.where(frames.c.time <= int(end))
    rows = connection.execute(query.order_by(frames.c.time.desc()).limit(limit))
    return [StoredFrame(**row._asdict()) for row in rows]


def newest_time(connection: Connection, domain_id: int) -> Time:
    """0 if there is no frame."""
    return connection.scalar(select(func.max(frames.c.time)).filter_by(domain_id=domain_id)) or 0


def refs_at(
    connection: Connection, domain_id: int, times: Sequence[Time], *, as_input: bool = False
) -> list[FrameRef]:
    """The current or the input revision of the frames at `times`, oldest first."""
    query = select(*(frame_revisions.c[name] for name in FrameRef._fields))
    query = query.select_from(
        _joined_on(frames.c.input_revision if as_input else frames.c.revision)
    )
    query = query.where(frames.c.domain_id == domain_id, frames.c.time.in_(times))
    return [FrameRef(*row) for row in connection.execute(query.order_by(frames.c.time))]


def load_packed(connection: Connection, domain_id: int, refs: list[FrameRef]) -> PackedFrames:
    table = frame_revisions
    query = select(table.c.packed).where(
        table.c.domain_id == domain_id,
        table.c.time == bindparam("time"),
        table.c.revision == bindparam("revision"),
    )
    return {ref: connection.execute(query, ref._asdict()).scalar_one() for ref in refs}


def unpack_frames(domain: Domain, times: range, packed_frames: PackedFrames) -> Frames:
    """One frame for each of `times`, wholly unknown where there is none."""
    unpacked = [
        Frame(ref.time, unpack_frame(packed), ref.observed_by)
        for ref, packed in packed_frames.items()
    ]
    covariates = Covariates(domain.grid, domain.covariates)
    return stack_frames(domain.grid, domain.step_min, times, unpacked, covariates)


def add(
    connection: Connection, domain_id: int, frame: Frame, settle_time: Time
) -> tuple[FrameRef, bytes]:
    packed = pack_frame(frame.rates_mm_h)
    row = {"domain_id": domain_id, "time": frame.time, "revision": 1, "input_revision": 1}
    row |= {"settle_time": settle_time, "settled": False}
    connection.execute(insert(frames), {**row, **_sources(frame)})
    return _add_revision(connection, domain_id, frame, 1, packed), packed


def revise(
    connection: Connection, domain_id: int, frame: Frame, old: StoredFrame, *, as_input: bool = True
) -> tuple[FrameRef, bytes] | None:
    """Store a frame as the revision after `old`. None if its rain is no different."""
    packed, changes, saved = pack_frame(frame.rates_mm_h), _sources(frame), None
    if (old.digest, old.observed_by) != (digest_of(packed), frame.observed_by):
        saved = _add_revision(connection, domain_id, frame, old.revision + 1, packed), packed
        changes["revision"] = old.revision + 1
        if as_input:
            changes["input_revision"] = old.revision + 1
    if any(getattr(old, name, None) != value for name, value in changes.items()):
        same = frames.c.domain_id == domain_id, frames.c.time == frame.time
        connection.execute(update(frames).where(*same), changes)
    return saved


def _sources(frame: Frame) -> dict[str, object]:
    return {"gauge_count": frame.gauge_count, "radars": list(frame.radars)}


def _add_revision(
    connection: Connection, domain_id: int, frame: Frame, revision: int, packed: bytes
) -> FrameRef:
    ref = FrameRef(frame.time, revision, digest_of(packed), frame.observed_by)
    known_fraction = float(np.isfinite(frame.rates_mm_h).mean())
    max_mm_h = round(float(np.nanmax(frame.rates_mm_h)), 2) if known_fraction else None
    summary = {"known_fraction": known_fraction, "max_mm_h": max_mm_h}
    connection.execute(
        insert(frame_revisions),
        {"domain_id": domain_id, **ref._asdict(), **summary, "packed": packed},
    )
    return ref


def unsettled(
    connection: Connection, domain_id: int, due_by: float | None = None
) -> list[StoredFrame]:
    query = _CURRENT.where(_unsettled(domain_id))
    if due_by is not None:
        query = query.where(frames.c.settle_time <= int(due_by))
    return [StoredFrame(**row._asdict()) for row in connection.execute(query)]


def settle(connection: Connection, domain_id: int, now: float) -> None:
    due = update(frames).where(_unsettled(domain_id), frames.c.settle_time <= int(now))
    connection.execute(due.values(settled=True))


def settle_no_later_than(connection: Connection, domain_id: int, now: float, time: Time) -> None:
    """For a clock that was set back: frames made meanwhile must not wait for the wrong time."""
    late = _unsettled(domain_id) & (frames.c.time <= int(now)) & (frames.c.settle_time > time)
    connection.execute(update(frames).where(late).values(settle_time=time))


def next_settle_time(connection: Connection, domain_id: int) -> Time | None:
    return connection.scalar(select(func.min(frames.c.settle_time)).where(_unsettled(domain_id)))


def _unsettled(domain_id: int) -> ColumnElement[bool]:
    return (frames.c.domain_id == domain_id) & (frames.c.settled == False)  # noqa: E712


def mark_open(connection: Connection, domain_id: int, ticks: Iterable[Time]) -> None:
    upsert(connection, open_ticks, [{"domain_id": domain_id, "time": tick} for tick in ticks])


def list_open(connection: Connection, domain_id: int, until: float) -> list[Time]:
    query = select(open_ticks.c.time).where(_open_until(domain_id, until))
    return list(connection.scalars(query.order_by(open_ticks.c.time)))


def first_open(connection: Connection, domain_id: int) -> Time | None:
    first = select(func.min(open_ticks.c.time)).where(open_ticks.c.domain_id == domain_id)
    return connection.scalar(first)


def mark_closed(connection: Connection, domain_id: int, until: Time) -> None:
    connection.execute(delete(open_ticks).where(_open_until(domain_id, until)))


def _open_until(domain_id: int, until: float) -> ColumnElement[bool]:
    return (open_ticks.c.domain_id == domain_id) & (open_ticks.c.time <= int(until))

"""Stored nowcasts, which never change."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from sqlalchemy import Connection, Row, func, insert, select, tuple_

from rainfront.domain import Domain
from rainfront.errors import NotFoundError
from rainfront.frames import Forecast, Frames, ObservedBy
from rainfront.storage import jobs
from rainfront.storage.frames import FrameRef
from rainfront.storage.jobs import Job
from rainfront.storage.packing import Chunk, unpack_chances, unpack_chunks
from rainfront.storage.tables import nowcast_chunks, nowcasts
from rainfront.times import Time

Role: TypeAlias = Literal["served", "on_demand"]
Window: TypeAlias = tuple[slice, slice]  # rows and columns


@dataclass(frozen=True)
class Order:
    """A nowcast to make. It pins its input, so the result does not depend on when it runs."""

    issue_time: Time
    requested_model: str
    role: Role
    lead_steps: int
    inputs: list[FrameRef]

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """From a job's payload or a row, where JSON has turned each input into a list."""
        values: dict[str, Any] = {**stored, "inputs": [FrameRef(*ref) for ref in stored["inputs"]]}
        return cls(**values)


@dataclass(frozen=True)
class Provenance:
    """What really ran."""

    model: str
    device: str
    weights: str | None
    fallback_reason: str | None
    observed_by: ObservedBy


@dataclass(frozen=True)
class Nowcast(Order, Provenance):
    id: str
    revision: int
    created_at: float
    has_chances: bool = False


_END_OF_TIME = 2**53
_SELECT = select(*(nowcasts.c[field.name] for field in fields(Nowcast)))
_LISTING_KEY = (nowcasts.c.issue_time, nowcasts.c.model, nowcasts.c.role, nowcasts.c.revision)


def save(
    connection: Connection, job: Job, order: Order, ran: Provenance, chunks: list[Chunk]
) -> str:
    row = {"domain_id": job.domain_id, "issue_time": order.issue_time, "model": ran.model}
    same = [nowcasts.c[name] == value for name, value in {**row, "role": order.role}.items()]
    newest = select(func.max(nowcasts.c.revision)).where(*same)
    revision = (connection.scalar(newest) or 0) + 1
    nowcast_id = uuid.uuid4().hex
    row |= {"id": nowcast_id, "job_id": job.id, "revision": revision}
    row["has_chances"] = any(chunk.chances for chunk in chunks)
    connection.execute(
        insert(nowcasts), {**row, "created_at": time.time(), **asdict(order), **asdict(ran)}
    )
    connection.execute(
        insert(nowcast_chunks), [{"nowcast_id": nowcast_id, **each._asdict()} for each in chunks]
    )
    return nowcast_id


def get(connection: Connection, domain_id: int, nowcast_id: str) -> Nowcast | None:
    query = _SELECT.where(nowcasts.c.domain_id == domain_id, nowcasts.c.id == nowcast_id)
    row = connection.execute(query).first()
    return Nowcast.from_stored(row._asdict()) if row else None


def awaited_by(connection: Connection, job: Job) -> Nowcast | None:
    """The nowcast of the inference job that `job` follows, unless that one has failed."""
    issuing = job.after_job_id and jobs.get(connection, job.after_job_id)
    made = issuing and issuing.result and issuing.result.get("nowcast_id")
    return get(connection, job.domain_id, made) if made else None


def job_of(connection: Connection, nowcast_id: str) -> int:
    """Of two nowcasts with one issue time, that of the later job had the later input."""
    return connection.scalar(select(nowcasts.c.job_id).filter_by(id=nowcast_id)) or 0


def latest(connection: Connection, domain_id: int, until: float = _END_OF_TIME) -> Nowcast | None:
    """The served nowcast with the newest issue time up to `until`, from the newest input."""
    served = (nowcasts.c.domain_id == domain_id) & (nowcasts.c.role == "served")
    query = _SELECT.where(served, nowcasts.c.issue_time <= int(until))
    newest_first = nowcasts.c.issue_time.desc(), nowcasts.c.job_id.desc()
    row = connection.execute(query.order_by(*newest_first).limit(1)).first()
    return Nowcast.from_stored(row._asdict()) if row else None


def page(
    connection: Connection,
    domain_id: int,
    *,
    model: str | None,
    role: Role | None,
    start: Time | None,
    end: Time | None,
    after: Nowcast | None,
    limit: int,
) -> list[Nowcast]:
    """Newest first, beginning behind `after`."""
    query = _SELECT.where(nowcasts.c.domain_id == domain_id)
    if model is not None:
        query = query.where(nowcasts.c.model == model)
    if role is not None:
        query = query.where(nowcasts.c.role == role)
    if start is not None:
        query = query.where(nowcasts.c.issue_time >= start)
    if end is not None:
        query = query.where(nowcasts.c.issue_time <= end)
    if after is not None:
        query = query.where(
            tuple_(*_LISTING_KEY) < (after.issue_time, after.model, after.role, after.revision)
        )
    query = query.order_by(*(column.desc() for column in _LISTING_KEY)).limit(limit)
    return [Nowcast.from_stored(row._asdict()) for row in connection.execute(query)]


def load_chunks(
    connection: Connection, nowcast_id: str, window: Window | None = None
) -> list[Chunk]:
    return [Chunk._make(row) for row in _chunk_rows(connection, Chunk._fields, nowcast_id, window)]


def load_chances(connection: Connection, nowcast_id: str, window: Window) -> list[bytes | None]:
    return [row.chances for row in _chunk_rows(connection, ["chances"], nowcast_id, window)]


def _chunk_rows(
    connection: Connection, names: Sequence[str], nowcast_id: str, window: Window | None
) -> Sequence[Row[Any]]:
    table = nowcast_chunks
    query = select(*(table.c[name] for name in names))
    if window:
        rows, columns = window
        query = query.where(
            (table.c.row_start < rows.stop) & (table.c.row_stop > rows.start),
            (table.c.column_start < columns.stop) & (table.c.column_stop > columns.start),
        )
    if found := connection.execute(query.where(table.c.nowcast_id == nowcast_id)).all():
        return found
    raise NotFoundError(f"nowcast {nowcast_id} has been deleted")


def unpack_forecast(
    domain: Domain,
    nowcast: Nowcast,
    chunks: list[Chunk],
    leads: Sequence[int] | None = None,
    window: Window | None = None,
) -> Forecast:
    """A nowcast's rain and probabilities, for all or some `leads` (in steps, from 1) and cells."""
    leads = leads or range(1, nowcast.lead_steps + 1)
    window = window or (slice(0, domain.grid.rows), slice(0, domain.grid.columns))
    indices = [lead - 1 for lead in leads]
    frames = Frames(
        domain.grid.crop(*window),
        domain.step_min,
        nowcast.issue_time + domain.step_s * np.array(leads),
        unpack_chunks(chunks, indices, *window),
        nowcast.observed_by,
    )
    ran = (nowcast.model, nowcast.device, nowcast.weights, nowcast.fallback_reason)
    chances = unpack_chances([chunk.chances for chunk in chunks], domain.grid, indices, *window)
    return Forecast(frames, nowcast.issue_time, *ran, chances)

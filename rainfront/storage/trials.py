"""The stored evidence on which models are compared, and when a case's evidence is due."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select

from rainfront.domain import Domain
from rainfront.storage.database import upsert
from rainfront.storage.domains import StoredDomain
from rainfront.storage.tables import frames, jobs, model_trials
from rainfront.times import HOUR_S, MINUTE_S, Time
from rainfront.trust.evidence import Block, Trial, block_start
from rainfront.trust.rule import MEMORY_S

_MINE = model_trials.c.domain_id == bindparam("domain_id")
_BLOCKS = (
    select(model_trials.c.start_time, model_trials.c.trials, model_trials.c.resting)
    .where(_MINE, model_trials.c.start_time.between(bindparam("first"), bindparam("last")))
    .order_by(model_trials.c.start_time)
)
_NEWEST_START = select(func.max(model_trials.c.start_time)).where(_MINE)


def between(connection: Connection, domain_id: int, first: Time, last: Time) -> list[Block]:
    """The blocks that start from `first` to `last`, oldest first."""
    rows = connection.execute(_BLOCKS, {"domain_id": domain_id, "first": first, "last": last})
    return [
        Block(start, [Trial(**each) for each in trials], resting) for start, trials, resting in rows
    ]


def newest_start(connection: Connection, domain_id: int) -> Time | None:
    return connection.scalar(_NEWEST_START, {"domain_id": domain_id})


def save(connection: Connection, domain_id: int, block: Block) -> None:
    row = {"domain_id": domain_id, "start_time": block.start, "resting": block.resting}
    upsert(connection, model_trials, [row | {"trials": [vars(each) for each in block.trials]}])
    if sum(each.cases for each in block.trials) == 1:  # it is new, so an old one may go
        old = model_trials.c.start_time < block.start - MEMORY_S
        connection.execute(delete(model_trials).where(_MINE, old), {"domain_id": domain_id})


def due_time(connection: Connection, stored: StoredDomain, times: range) -> Time:
    """When a case that forecasts `times` can be scored, however far behind its worker is."""
    query = select(func.max(frames.c.settle_time)).where(
        frames.c.domain_id == stored.id, frames.c.time.between(times[0], times[-1])
    )
    return max(connection.scalar(query) or 0, times[-1] + _delay_s(stored.domain))


def _delay_s(domain: Domain) -> int:
    return int((domain.settle_min + domain.grace_min) * MINUTE_S) + domain.cadence_s


def _oldest(time: Any) -> ColumnElement[Any]:
    mine = time.table.c.domain_id == bindparam("domain_id")
    return select(func.min(time)).where(mine).scalar_subquery()


_BEGINNINGS = select(_oldest(frames.c.time), _oldest(model_trials.c.start_time))
_LAST_DUE = (
    select(jobs.c.id)
    .where(
        jobs.c.domain_id == bindparam("domain_id"),
        jobs.c.state == bindparam("state"),
        jobs.c.due_time <= bindparam("due"),
        ~select(frames.c.time)
        .where(
            frames.c.domain_id == bindparam("domain_id"),
            frames.c.time.between(jobs.c.due_time - bindparam("horizon_s") + 1, jobs.c.due_time),
            frames.c.settle_time > bindparam("time"),
        )
        .exists(),
    )
    .order_by(jobs.c.due_time.desc())
    .limit(1)
)


def verification_to_await(connection: Connection, stored: StoredDomain, time: Time) -> int | None:
    """The last unfinished verify job that could change which model is served at `time`."""
    domain, values = stored.domain, {"domain_id": stored.id}
    began = min(each for each in connection.execute(_BEGINNINGS, values).one() if each is not None)
    if time < block_start(began) + domain.trust.dwell_hours * HOUR_S:
        return None
    values |= {"time": time, "due": time - _delay_s(domain)}
    values |= {"horizon_s": domain.horizon_min * MINUTE_S}
    # Asked apart, so that each is one step along the index.
    found = (
        connection.scalar(_LAST_DUE, values | {"state": state})
        for state in ("waiting", "pending", "running")
    )
    return max(filter(None, found), default=None)

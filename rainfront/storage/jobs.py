"""Work to do, as rows with a lease and an attempt count. The queue only calls workers.

waiting (for its `due_time`) -> pending -> running -> succeeded, failed, or pending again
"""

import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, select, update

from rainfront.storage.database import take_turns
from rainfront.storage.job_order import IS_SERVED, ISSUE_TIME, MOST_URGENT, OLDEST, ONE_AT_A_TIME
from rainfront.storage.tables import domains, frames, jobs, uploads
from rainfront.times import Time

Kind: TypeAlias = Literal["ingest", "inference", "verify"]
State: TypeAlias = Literal["waiting", "pending", "running", "succeeded", "failed"]
KINDS: tuple[Kind, ...] = get_args(Kind)

LEASE_S = 10.0
MAX_ATTEMPTS = 3
LOOK_AHEAD = 4  # the first in line may be held back for a moment


_WORKERS_STOPPED = f"given up: its worker stopped in each of {MAX_ATTEMPTS} attempts"
_ACTIVE = jobs.c.state.in_(["pending", "running"])


@dataclass(frozen=True)
class Job:
    id: int
    domain_id: int
    kind: Kind
    state: State
    payload: dict[str, Any]
    after_job_id: int | None
    attempts: int
    lease: str | None
    created_at: float
    finished_at: float | None
    result: dict[str, Any] | None
    error: str | None


_JOB_COLUMNS = [jobs.c[field.name] for field in fields(Job)]


class UploadLabel(NamedTuple):
    """What is known of an upload besides its bytes."""

    route: Literal["observations", "radar"] | None
    source: str | None
    file_name: str | None


class LeaseLostError(Exception):
    """The job has gone to another worker, so this one's work must not be committed."""


def add(
    connection: Connection,
    domain_id: int,
    kind: Kind,
    payload: dict[str, Any],
    *,
    key: str | None = None,
    due_time: Time | None = None,
    after_job_id: int | None = None,
    delay_s: float = 0,
) -> int:
    row: dict[str, Any] = {"domain_id": domain_id, "kind": kind, "payload": payload, "key": key}
    row |= {"state": "pending" if due_time is None else "waiting", "due_time": due_time}
    row |= {"after_job_id": after_job_id, "attempts": 0, "created_at": time.time()}
    row["held_until_at"] = delay_s and time.time() + delay_s
    return connection.execute(insert(jobs).returning(jobs.c.id), row).scalar_one()


def add_upload(
    connection: Connection, domain_id: int, label: UploadLabel, body: bytes, key: str | None = None
) -> int:
    job_id = add(connection, domain_id, "ingest", {"upload": label._asdict()}, key=key)
    connection.execute(insert(uploads), {"job_id": job_id, "body": body})
    return job_id


def record_cause(connection: Connection, job_ids: Collection[int], cause: Job) -> None:
    """Let the log name the job that ordered these, unless they wait for another."""
    free = update(jobs).where(jobs.c.after_job_id.is_(None)).values(after_job_id=cause.id)
    for job_id in job_ids:
        connection.execute(free.where(jobs.c.id == job_id))


def upload_body(connection: Connection, job_id: int) -> bytes:
    body = connection.scalar(select(uploads.c.body).where(uploads.c.job_id == job_id))
    if body is None:
        raise LeaseLostError
    return body


def drop_upload(connection: Connection, job_id: int) -> None:
    connection.execute(delete(uploads).where(uploads.c.job_id == job_id))


def get(connection: Connection, job_id: int) -> Job | None:
    row = connection.execute(select(*_JOB_COLUMNS).where(jobs.c.id == job_id)).first()
    return Job(*row) if row else None


def find(connection: Connection, domain_id: int, key: str) -> Job | None:
    """The newest job with this key."""
    same = select(*_JOB_COLUMNS).where(jobs.c.domain_id == domain_id, jobs.c.key == key)
    rows = connection.execute(same).all()  # sorted here, or SQLite would not use the key's index
    return Job(*max(rows, key=lambda row: row.id)) if rows else None


def replace_pending(
    connection: Connection, domain_id: int, key: str, payload: dict[str, Any]
) -> int | None:
    """Give a job that has never started a new payload.

    One that was put back may yet be finished with its old payload, or have been overtaken.
    """
    same = update(jobs).filter_by(domain_id=domain_id, key=key, state="pending", error=None)
    return connection.scalar(same.values(payload=payload).returning(jobs.c.id))


def count_active(connection: Connection, domain_id: int) -> dict[Kind, int]:
    query = select(jobs.c.kind, func.count()).where(_ACTIVE, jobs.c.domain_id == domain_id)
    counts = dict(connection.execute(query.group_by(jobs.c.kind)).all())
    return {kind: counts.get(kind, 0) for kind in KINDS}


def newest_unfinished_issue(connection: Connection, domain_id: int) -> int | None:
    """The job that will make the domain's latest nowcast, if there is one."""
    served = jobs.c.kind == "inference", IS_SERVED
    query = select(jobs.c.id).where(_ACTIVE, jobs.c.domain_id == domain_id, *served)
    return connection.scalar(query.order_by(ISSUE_TIME.desc(), jobs.c.id.desc()).limit(1))


def startable(
    connection: Connection, domain_id: int, kind: Kind, limit: int, *, live: bool = False
) -> list[int]:
    """The jobs that may start next.

    A domain's uploads go one at a time and in order, since a later one corrects an earlier. So do
    its verifications, which add to the same sums. A `live` domain's served nowcasts come first,
    from the newest issue time back, and then the others as they were ordered.
    """
    query = ONE_AT_A_TIME if kind != "inference" else MOST_URGENT if live else OLDEST
    values = {"domain_id": domain_id, "kind": kind, "now": time.time(), "limit": limit}
    return list(connection.scalars(query, values))


def release_due(connection: Connection, domain_id: int, until: float, span_s: int) -> Time | None:
    """Start the jobs due by `until` whose `span_s` of frames has settled; give the next's time."""
    waiting = jobs.c.domain_id == domain_id, jobs.c.state == "waiting"
    unsettled = select(frames.c.time).where(
        frames.c.domain_id == domain_id,
        frames.c.time.between(jobs.c.due_time - span_s + 1, jobs.c.due_time),
        frames.c.settled.is_(False),
    )
    due = update(jobs).where(*waiting, jobs.c.due_time <= int(until), ~unsettled.exists())
    connection.execute(due.values(state="pending"))
    later = select(func.min(jobs.c.due_time)).where(*waiting, jobs.c.due_time > int(until))
    return connection.scalar(later)


def stranded(
    connection: Connection, names: Collection[str], ids: Collection[int]
) -> dict[int, str]:
    """Uploads that wait under another version of one of these domains, with its name."""
    others = domains.c.name.in_(names), domains.c.id.not_in(ids)
    query = select(jobs.c.id, domains.c.name).join(domains).where(*others)
    return dict(
        connection.execute(query.where(jobs.c.state == "pending", jobs.c.kind == "ingest")).all()
    )


def move(connection: Connection, job_id: int, domain_id: int) -> None:
    pending = update(jobs).where(jobs.c.id == job_id, jobs.c.state == "pending")
    connection.execute(pending.values(domain_id=domain_id))


def claim_next(
    connection: Connection, domain_id: int, kind: Kind, *, live: bool = False
) -> Job | None:
    """The job that is first in line now. Workers choose in turn, so that the order holds."""
    take_turns(connection, f"claim {domain_id} {kind}")
    ready = startable(connection, domain_id, kind, LOOK_AHEAD, live=live)
    return claim(connection, ready[0]) if ready else None


def claim(connection: Connection, job_id: int) -> Job | None:
    """None if the job is not there to be taken."""
    now = time.time()
    row = connection.execute(
        update(jobs)
        .where(jobs.c.id == job_id, jobs.c.state == "pending", jobs.c.held_until_at <= now)
        .values(attempts=jobs.c.attempts + 1)
        .returning(*_JOB_COLUMNS),
        {"state": "running", "lease": uuid.uuid4().hex, "held_until_at": now + LEASE_S},
    ).first()
    return Job(*row) if row else None


def renew(connection: Connection, job: Job) -> None:
    running = update(jobs).where(_leased(job), jobs.c.state == "running")
    connection.execute(running.values(held_until_at=time.time() + LEASE_S))


def finish(
    connection: Connection, job: Job, result: dict[str, Any] | None, error: str | None = None
) -> None:
    """Call it in the transaction that stores the job's work, which then counts exactly once."""
    state = "failed" if error else "succeeded"
    outcome = {"state": state, "result": result, "error": error and _storable(error)}
    finished = connection.execute(
        update(jobs).where(_leased(job)), {**outcome, "finished_at": time.time()}
    )
    if not finished.rowcount:
        raise LeaseLostError


def retry(connection: Connection, job: Job, error: str, delay_s: float) -> None:
    """Put back a job that went wrong, or give it up."""
    if job.attempts >= MAX_ATTEMPTS:
        finish(connection, job, None, f"given up after {job.attempts} attempts: {error}")
    else:
        _put_back(connection, job, error, delay_s)


def hand_back(connection: Connection, job: Job, reason: str, delay_s: float) -> None:
    """Put back a job through no fault of its own, so that the attempt does not count.

    In an outage its lease may have run out before this can be written. It may then be with another
    worker, or have been given up.
    """
    this = update(jobs).where(jobs.c.id == job.id)
    given_up = this.where(jobs.c.state == "failed", jobs.c.error == _WORKERS_STOPPED)
    connection.execute(given_up.values(state="pending", finished_at=None, error=None))
    connection.execute(
        this.where(_ACTIVE, jobs.c.attempts > 0).values(attempts=jobs.c.attempts - 1)
    )
    _put_back(connection, job, reason, delay_s)


def _put_back(connection: Connection, job: Job, error: str, delay_s: float) -> None:
    waiting = {"state": "pending", "lease": None, "held_until_at": time.time() + delay_s}
    connection.execute(update(jobs).where(_leased(job)), {**waiting, "error": _storable(error)})


def _storable(text: str) -> str:
    """An error may quote a file's bytes, and SQL takes neither a NUL nor half a character."""
    return text.encode(errors="replace").decode().replace("\0", "?")


def any_abandoned(connection: Connection) -> bool:
    return connection.scalar(select(jobs.c.id).where(_abandoned()).limit(1)) is not None


def recover_abandoned(connection: Connection) -> None:
    """Put back the jobs whose worker died, and give up those that keep killing it."""
    poisonous = jobs.c.attempts >= MAX_ATTEMPTS
    connection.execute(
        update(jobs)
        .where(_abandoned())
        .values(
            state=case((poisonous, "failed"), else_="pending"),
            finished_at=case((poisonous, time.time())),
            error=case((poisonous, _WORKERS_STOPPED), else_="its worker stopped"),
            # An older verification may now go first, and change the sums that this one has read.
            lease=case((jobs.c.kind == "verify", None), else_=jobs.c.lease),
        )
    )


def _abandoned() -> ColumnElement[bool]:
    return (jobs.c.state == "running") & (jobs.c.held_until_at < time.time())


def _leased(job: Job) -> ColumnElement[bool]:
    """A worker that outlived its lease may still finish, as long as no other has started."""
    return (jobs.c.id == job.id) & (jobs.c.lease == job.lease) & _ACTIVE

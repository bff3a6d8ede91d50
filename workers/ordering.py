"""Orders nowcasts, by adding inference jobs to the caller's transaction."""

import hashlib
from dataclasses import asdict

from sqlalchemy import Connection

from rainfront.errors import InputError
from rainfront.storage import domains, frames, jobs
from rainfront.storage.domains import StoredDomain
from rainfront.storage.nowcasts import Order, Role
from rainfront.times import HOUR_S, MINUTE_S, Time, format_time

# Late rows come in bursts, and each revision is a whole stored nowcast.
_REVISION_DELAY_S = 3


def order_for_frames(
    connection: Connection,
    stored: StoredDomain,
    made: list[Time],
    revised: list[Time],
    newest_tick: float,
) -> list[int]:
    """A nowcast for each new frame, and a revision of the latest if late data changed its input."""
    if not (made or revised):
        return []
    domain, new = stored.domain, set(made)
    current = frames.between(connection, stored.id, None, newest_tick, len(made) + 1)
    newest_before = next((frame.time for frame in current if frame.time not in new), None)
    # Frames that fill in the distant past are for the archive alone.
    distant_s = max(HOUR_S, domain.settle_min * MINUTE_S)
    job_ids = [
        _order_served(connection, stored, time)
        for time in made
        if newest_before is None or time > newest_before - distant_s
    ]
    if current and current[0].time == newest_before:
        history = domain.history_times(current[0].time)
        if any(time in history for time in made + revised):
            job_ids.append(_order_revision(connection, stored, current[0].time))
    return job_ids


def _order_served(connection: Connection, stored: StoredDomain, issue_time: Time) -> int:
    """The first issue for a new frame, and its verification once the horizon has settled."""
    order = _order(connection, stored, issue_time, stored.domain.model, "served")
    job_id = jobs.add(connection, stored.id, "inference", asdict(order))
    horizon = issue_time + order.lead_steps * stored.domain.step_s
    jobs.add(connection, stored.id, "verify", {}, due_time=horizon, after_job_id=job_id)
    return job_id


def _order_revision(connection: Connection, stored: StoredDomain, issue_time: Time) -> int:
    """Issue again after late data. A burst of late uploads shares the job that has not started."""
    payload = asdict(_order(connection, stored, issue_time, stored.domain.model, "served"))
    key = f"revision of {issue_time}"
    return jobs.replace_pending(connection, stored.id, key, payload) or jobs.add(
        connection, stored.id, "inference", payload, key=key, delay_s=_REVISION_DELAY_S
    )


def order_on_demand(
    connection: Connection, stored: StoredDomain, model: str, issue_time: Time | None, now: float
) -> int:
    """The same request on the same frames gives the same job, unless that one has failed."""
    until = domains.read_clock(connection, stored, lock=True).newest_tick(now)
    wanted = until if issue_time is None else issue_time
    nearest = frames.between(connection, stored.id, None, wanted, limit=1)
    if issue_time is None and not nearest:
        raise InputError("the domain has no frame yet; send it observations or radar first")
    if issue_time is not None and not (nearest and nearest[0].time == issue_time):
        hint = f"; the one before is at {format_time(nearest[0].time)}" if nearest else ""
        raise InputError(f"there is no frame at {format_time(issue_time)}{hint}")
    order = _order(connection, stored, nearest[0].time, model, "on_demand")
    key = hashlib.sha256(repr(order).encode()).hexdigest()
    if (earlier := jobs.find(connection, stored.id, key)) and earlier.state != "failed":
        return earlier.id
    return jobs.add(connection, stored.id, "inference", asdict(order), key=key)


def _order(
    connection: Connection, stored: StoredDomain, issue_time: Time, model: str, role: Role
) -> Order:
    history = stored.domain.history_times(issue_time)
    inputs = frames.refs_at(connection, stored.id, history, as_input=True)
    return Order(issue_time, model, role, stored.domain.lead_steps, inputs)

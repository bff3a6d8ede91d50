"""Orders nowcasts, by adding inference jobs to the caller's transaction."""

import hashlib
from dataclasses import asdict

from sqlalchemy import Connection

from models.catalog import AUTO, check_built_in
from rainfront.errors import InputError
from rainfront.storage import candidates, domains, frames, jobs, trials
from rainfront.storage.domains import StoredDomain
from rainfront.storage.nowcasts import Order, Role
from rainfront.times import HOUR_S, MINUTE_S, Time, format_time
from workers.trust.lineup import served_name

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
    model = served_name(connection, stored)
    job_ids = [
        _order_served(connection, stored, time, model)
        for time in made
        if newest_before is None or time > newest_before - distant_s
    ]
    if current and current[0].time == newest_before:
        history = domain.history_times(current[0].time)
        if any(time in history for time in made + revised):
            job_ids.append(_order_revision(connection, stored, current[0].time, model))
    return job_ids


def _order_served(
    connection: Connection, stored: StoredDomain, issue_time: Time, model: str
) -> int:
    """The first issue for a new frame, and its verification once the horizon has settled."""
    order = _order(connection, stored, issue_time, model, "served")
    job_id = _add_inference(connection, stored, order)
    horizon = issue_time + order.lead_steps * stored.domain.step_s
    jobs.add(connection, stored.id, "verify", {}, due_time=horizon, after_job_id=job_id)
    return job_id


def _order_revision(
    connection: Connection, stored: StoredDomain, issue_time: Time, model: str
) -> int:
    """Issue again after late data. A burst of late uploads shares the job that has not started."""
    order = _order(connection, stored, issue_time, model, "served")
    key = f"revision of {issue_time}"
    return jobs.replace_pending(connection, stored.id, key, asdict(order)) or _add_inference(
        connection, stored, order, key, _REVISION_DELAY_S
    )


def order_on_demand(
    connection: Connection,
    stored: StoredDomain,
    model: str | None,
    issue_time: Time | None,
    now: float,
) -> int:
    """The same request on the same frames gives the same job, unless that one has failed.

    `model` comes from outside, and must never reach the file system. None is the served one.
    """
    if model is None:
        model = served_name(connection, stored)
    elif model not in (stored.domain.model, *candidates.by_name(connection, stored.id)):
        check_built_in(model)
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
    return _add_inference(connection, stored, order, key)


def _add_inference(
    connection: Connection,
    stored: StoredDomain,
    order: Order,
    key: str | None = None,
    delay_s: float = 0,
) -> int:
    """A replay waits for the scores that decide what `auto` is, so that its speed cannot matter."""
    awaited = None
    if stored.domain.replay and order.requested_model == stored.domain.model == AUTO:
        awaited = trials.verification_to_await(connection, stored, order.issue_time)
    return jobs.add(
        connection,
        stored.id,
        "inference",
        asdict(order),
        key=key,
        after_job_id=awaited,
        delay_s=delay_s,
    )


def _order(
    connection: Connection, stored: StoredDomain, issue_time: Time, model: str, role: Role
) -> Order:
    history = stored.domain.history_times(issue_time)
    inputs = frames.refs_at(connection, stored.id, history, as_input=True)
    return Order(issue_time, model, role, stored.domain.lead_steps, inputs)

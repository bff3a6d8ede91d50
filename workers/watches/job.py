"""The watching job. It is apart, so that it is retried, counts once, and cannot fail a nowcast."""

from sqlalchemy import Connection

from rainfront.storage import nowcasts
from rainfront.storage.domains import StoredDomain, domain_now, newest_tick
from rainfront.storage.jobs import Job
from rainfront.storage.nowcasts import Nowcast
from workers.backend import Backend
from workers.child import Child
from workers.watches import evaluation, hindsight


def run(backend: Backend, _: Child, stored: StoredDomain, job: Job) -> None:
    """A job with "watching" in its payload."""
    database, cause = backend.database, job.payload["watching"]
    if cause == "truth":
        hindsight.record_truth(database, stored, job)
        return
    with database.read() as connection:
        now = job.payload.get("time") or domain_now(connection, stored)
        nowcast = _nowcast_for(connection, stored, job)
    if nowcast:
        # A replay is evaluated in the time of its data, however far its clock has run ahead.
        now = nowcast.issue_time if cause == "nowcast" and stored.domain.replay else now
        evaluation.evaluate_nowcast(database, stored, job, nowcast, now)
    else:
        evaluation.evaluate_gauges(database, stored, job, now)


def _nowcast_for(connection: Connection, stored: StoredDomain, job: Job) -> Nowcast | None:
    if job.payload["watching"] == "edit":
        return nowcasts.latest(connection, stored.id, newest_tick(connection, stored))
    return nowcasts.awaited_by(connection, job)

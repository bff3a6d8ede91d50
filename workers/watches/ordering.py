"""Orders evaluations of watches, by adding jobs to the caller's transaction."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from rainfront.storage import jobs, watches
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Kind


def order_evaluations(
    connection: Connection,
    stored: StoredDomain,
    nowcast_jobs: Sequence[int],
    gauge_time: float | None,
    *,
    settled: bool,
) -> None:
    """After an ingest, which brought news of the gauges if it has a `gauge_time`."""
    if not watches.any_in(connection, stored):
        return
    for job_id in nowcast_jobs:
        _order_once(connection, stored, "inference", {"watching": "nowcast"}, job_id)
    if gauge_time and stored.domain.replay:
        # In line with the nowcasts, so that any speed gives the same alerts.
        jobs.add(
            connection, stored.id, "inference", {"watching": "gauges", "time": int(gauge_time)}
        )
    elif gauge_time:  # with no wait for a model
        _order_once(connection, stored, "ingest", {"watching": "gauges"})
    if settled:
        _order_once(connection, stored, "verify", {"watching": "truth"})


def order_after_edit(connection: Connection, stored: StoredDomain) -> None:
    # A nowcast that was ordered before the domain's first watch has no evaluation to follow it.
    if under_way := jobs.newest_unfinished_issue(connection, stored.id):
        _order_once(connection, stored, "inference", {"watching": "nowcast"}, under_way)
    _order_once(connection, stored, "inference", {"watching": "edit"})


def _order_once(
    connection: Connection,
    stored: StoredDomain,
    kind: Kind,
    payload: dict[str, Any],
    after: int | None = None,
) -> None:
    key = f"watching {payload['watching']} {after or ''}".strip()
    if not jobs.replace_pending(connection, stored.id, key, payload):
        jobs.add(connection, stored.id, kind, payload, key=key, after_job_id=after)

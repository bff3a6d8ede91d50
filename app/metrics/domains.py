"""The gauges of one domain."""

import time
from collections.abc import Iterator
from typing import TypeAlias

from sqlalchemy import Connection

from app.api.served import Served, find_latest
from rainfront.storage import jobs, monitoring, skill
from rainfront.storage.domains import StoredDomain, read_clock
from rainfront.times import DAY_S, HOUR_S, MINUTE_S
from rainfront.verification import Filters
from workers.backend import Backend
from workers.watches.blindness import count_by_state

Sample: TypeAlias = tuple[str, dict[str, str], float]  # name, labels and value

_FIRST_HOUR = Filters(quantity="hourly", leads_min=[60])


def domain_samples(backend: Backend, stored: StoredDomain) -> Iterator[Sample]:
    domain = stored.domain
    with backend.database.read() as connection:
        clock = read_clock(connection, stored)
        latest = find_latest(connection, stored, clock)
        yield "domain_live", {}, not (domain.replay or domain.synthetic)
        yield "domain_stale", {}, latest.stale if latest else True
        yield "domain_stale_after_seconds", {}, domain.stale_after_min * MINUTE_S
        yield from _jobs(connection, stored)
        for state, count in count_by_state(connection, stored).items():
            yield "watches", {"state": state}, count
        if (now := clock.now(time.time())) is None:
            return
        for source, newest in monitoring.newest_observed(connection, stored.id).items():
            yield "observation_age_seconds", {"source": source}, now - newest
        if latest:
            yield from _timeliness(connection, latest, now)
        for model, fell_back, count in monitoring.count_served(connection, stored.id, now - HOUR_S):
            labels = {"model": model, "fallback": str(fell_back).lower()}
            yield "nowcasts_last_hour", labels, count
        yield from _skill(connection, stored, now)


def _jobs(connection: Connection, stored: StoredDomain) -> Iterator[Sample]:
    now = time.time()
    for kind, count in jobs.count_active(connection, stored.id).items():
        labels = {"kind": str(kind)}
        yield "queue_depth", labels, count
        failed = monitoring.count_failed(connection, stored.id, kind, now - HOUR_S)
        yield "jobs_failed_last_hour", labels, failed
        if kind != "verify":  # which is ordered hours before it is due
            oldest_at = monitoring.oldest_pending_at(connection, stored.id, kind)
            yield "queue_wait_seconds", labels, now - (oldest_at or now)


def _timeliness(connection: Connection, latest: Served, now: float) -> Iterator[Sample]:
    issue_time = latest.nowcast.issue_time
    yield "nowcast_age_seconds", {}, now - issue_time
    made_at, received_at = monitoring.first_issue(connection, latest.stored.id, issue_time)
    if not latest.stored.domain.replay:
        yield "observation_to_nowcast_seconds", {}, made_at - issue_time
    if received_at is not None:
        yield "upload_to_nowcast_seconds", {}, made_at - received_at


def _skill(connection: Connection, stored: StoredDomain, now: float) -> Iterator[Sample]:
    rows = skill.score_table(
        connection,
        stored.id,
        table="scores",
        models=None,
        filters=_FIRST_HOUR,
        group_by=("threshold",),
        period=None,
        start=int(now - now % HOUR_S - DAY_S),  # a whole hour takes the fewest stored sums
        end=None,
    )
    for row in rows:
        labels = {"model": row["model"], "truth": row["truth"]}
        labels["threshold_mm"] = f"{row['threshold']:g}"
        yield "skill_events", labels, row["events"]
        if row["ets"] is not None:
            yield "skill_ets", labels, row["ets"]

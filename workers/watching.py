"""Watches in the service: their editing, the jobs that evaluate them, and their going blind.

Each evaluation is a job of its own, so that it is retried, counts once, and cannot fail a nowcast.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from rainfront.errors import InputError, NotFoundError, TooLargeError
from rainfront.storage import alerts, jobs, nowcasts, watches
from rainfront.storage.domains import StoredDomain, read_clock
from rainfront.storage.jobs import Job, Kind
from rainfront.storage.nowcasts import Nowcast
from rainfront.storage.watches import Listed, Origin
from rainfront.watches.alerts import blinded
from rainfront.watches.definitions import DrawnWatch, check_count, count_cells, read_watch_file
from rainfront.watches.sight import why_stale
from workers import watch_evaluation, watch_hindsight
from workers.backend import Backend
from workers.child import Child

MAX_WATCHED_CELLS = 10_000_000


def run(backend: Backend, _: Child, stored: StoredDomain, job: Job) -> None:
    """A job with "watching" in its payload."""
    database, cause = backend.database, job.payload["watching"]
    if cause == "truth":
        watch_hindsight.record_truth(database, stored, job)
        return
    with database.read() as connection:
        now = job.payload.get("time") or domain_now(connection, stored)
        nowcast = None if cause == "gauges" else _nowcast_for(connection, stored, job)
    if nowcast:
        # A replay is evaluated in the time of its data, however far its clock has run ahead.
        now = nowcast.issue_time if cause == "nowcast" and stored.domain.replay else now
        watch_evaluation.evaluate_nowcast(database, stored, job, nowcast, now)
    else:
        watch_evaluation.evaluate_gauges(database, stored, job, now)


def domain_now(connection: Connection, stored: StoredDomain) -> int:
    """0 in a replay that has had no data yet."""
    return int(read_clock(connection, stored).now(time.time()) or 0)


def _nowcast_for(connection: Connection, stored: StoredDomain, job: Job) -> Nowcast | None:
    if job.payload["watching"] == "edit":
        return nowcasts.latest(
            connection, stored.id, read_clock(connection, stored).newest_tick(time.time())
        )
    issuing = jobs.get(connection, job.after_job_id or 0)
    made = issuing and issuing.result and issuing.result.get("nowcast_id")
    return nowcasts.get(connection, stored.id, made) if made else None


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
        _order(connection, stored, "inference", {"watching": "nowcast"}, job_id)
    if gauge_time and stored.domain.replay:
        # In line with the nowcasts, so that any speed gives the same alerts.
        jobs.add(
            connection, stored.id, "inference", {"watching": "gauges", "time": int(gauge_time)}
        )
    elif gauge_time:  # with no wait for a model
        _order(connection, stored, "ingest", {"watching": "gauges"})
    if settled:
        _order(connection, stored, "verify", {"watching": "truth"})


def _order(
    connection: Connection,
    stored: StoredDomain,
    kind: Kind,
    payload: dict[str, Any],
    after: int | None = None,
) -> None:
    """Unless the same is waiting already."""
    key = f"watching {payload['watching']} {after or ''}".strip()
    if not jobs.replace_pending(connection, stored.id, key, payload):
        jobs.add(connection, stored.id, kind, payload, key=key, after_job_id=after)


def check_blindness(backend: Backend) -> None:
    """Say in the feed when standing alerts have lost their nowcasts. Called twice a second."""
    with backend.database.read() as connection:
        seeing = [
            backend.domains[n] for n in alerts.with_sighted_alerts(connection, backend.domains)
        ]
        turned = [stored for stored in seeing if _why_gone_blind(connection, stored)]
    for stored in turned:
        with backend.database.write() as connection:
            watches.lock(connection, stored)
            if reason := _why_gone_blind(connection, stored):
                name, now = stored.domain.name, domain_now(connection, stored)
                sighted = [
                    each for each in alerts.standing(connection, name) if not each.blind_reason
                ]
                alerts.save(connection, name, [blinded(each, reason, now) for each in sighted])


def _why_gone_blind(connection: Connection, stored: StoredDomain) -> str | None:
    issue_time = watches.read_board(connection, stored, sights=False).issue_time
    reason = why_stale(stored.domain, issue_time, domain_now(connection, stored))
    is_behind = (
        stored.domain.replay and reason and jobs.count_active(connection, stored.id)["inference"]
    )
    return None if is_behind else reason


def blind_watches(connection: Connection, stored: StoredDomain) -> dict[str, bool]:
    """Whether each watch is blind. It reads the clock, so it is right even if no job runs."""
    board = watches.read_board(connection, stored)
    stale_reason = why_stale(stored.domain, board.issue_time, domain_now(connection, stored))
    return {
        key: any(sight.blind_reason for sight in board.sights_of(digest, 1, stale_reason))
        for digest, key in watches.digests(connection, stored).items()
    }


def count_by_state(connection: Connection, stored: StoredDomain) -> dict[str, int]:
    """A blind watch with an alert counts as both."""
    blind = blind_watches(connection, stored)
    alerted = alerts.alerted_watches(connection, stored.domain.name)
    clear = sum(not is_blind and key not in alerted for key, is_blind in blind.items())
    return {"clear": clear, "alert": len(alerted), "blind": sum(blind.values())}


def load_watch_files(backend: Backend) -> None:
    """Make each domain's watches from a file those that the file has now."""
    for stored in backend.domains.values():
        drawn = read_watch_file(stored.domain)
        with backend.database.read() as connection:
            listed = watches.listed(connection, stored)
        gone = {key for key, each in listed.items() if each.origin == "file"}
        gone -= {each.watch.id for each in drawn}
        try:
            save_watches(backend, stored, drawn, gone, "file")
        except InputError as error:
            raise InputError(f"{stored.domain.alerts.watches_file}: {error}") from None


def save_watches(
    backend: Backend,
    stored: StoredDomain,
    drawn: Sequence[DrawnWatch],
    removed: Collection[str] = (),
    origin: Origin = "api",
) -> None:
    """All or nothing. An alert stands through an edit, unless its rule is removed."""
    with backend.database.read() as connection:
        before = watches.listed(connection, stored)
        since = int(min(domain_now(connection, stored), _newest_tick(connection, stored)))
    _check_allowed(before, [each.watch.id for each in drawn], removed, origin)
    same = {(each.digest, each.origin) for each in before.values()}
    drawn = [each for each in drawn if (each.digest, origin) not in same]
    if not (drawn or removed):
        return
    entries, rows = {}, []
    for each in drawn:
        entries[each.watch.id] = Listed(
            each.digest, origin, count_cells(each, stored.domain), since
        )
        _check_limits(entries)  # before the rest is worked on
        rows.append(watches.as_rows(stored, each, entries[each.watch.id]))
    with backend.database.write() as connection:
        watches.lock(connection, stored)
        watches.remove(connection, stored, removed)
        watches.save(connection, rows)
        if drawn:
            _check_limits(watches.listed(connection, stored))
            _order(connection, stored, "inference", {"watching": "edit"})
        _withdraw_orphans(connection, stored, drawn, removed)


def _newest_tick(connection: Connection, stored: StoredDomain) -> float:
    return read_clock(connection, stored).newest_tick(time.time())


def _check_allowed(
    before: Mapping[str, Listed], saved: Collection[str], removed: Collection[str], origin: Origin
) -> None:
    for key in (*saved, *removed) if origin == "api" else ():
        if key in before and before[key].origin == "file":
            raise InputError(f"watch {key} comes from the domain's watches_file; change it there")
        if key not in before and key in removed:
            raise NotFoundError(f"no watch {key}")


def _check_limits(entries: Mapping[str, Listed]) -> None:
    check_count(len(entries))
    if sum(each.cells for each in entries.values()) > MAX_WATCHED_CELLS:
        raise TooLargeError(f"a domain's watches cover at most {MAX_WATCHED_CELLS:,} cells in all")


def _withdraw_orphans(
    connection: Connection,
    stored: StoredDomain,
    drawn: Sequence[DrawnWatch],
    removed: Collection[str],
) -> None:
    kept = {key: set[str]() for key in removed}
    kept |= {each.watch.id: {rule.id for rule in each.watch.rules} for each in drawn}
    name, now = stored.domain.name, domain_now(connection, stored)
    withdrawn = [
        alert.published("withdrawn", now)
        for alert in alerts.standing(connection, name)
        if alert.watch_id in kept and alert.rule.id not in kept[alert.watch_id]
    ]
    alerts.save(connection, name, withdrawn)

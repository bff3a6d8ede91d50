"""The ingest job: store an upload's observations, then make the frames that they complete.

A job with no upload follows an operator's verdict on a gauge, or is a timer: a grace period has
ended or a frame is due to settle.
Everything is judged by when the upload was received, so a backlog changes no result.
"""

from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from rainfront.clock import Clock
from rainfront.gauges.sites import same_sites
from rainfront.storage import domains, frames, jobs, readings, scans
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Job
from rainfront.storage.observed import StoredObserved
from rainfront.storage.spans import Span
from rainfront.times import MINUTE_S
from workers.backend import Backend
from workers.child import Child
from workers.inference.ordering import order_for_frames
from workers.ingest.closing import Closing
from workers.ingest.unpacking import Upload
from workers.ingest.uploads import (
    accepted_count,
    notes_on_slow_clocks,
    read_upload,
    reject_future,
    without_false_corrections,
)
from workers.tracing import note_times
from workers.watches.ordering import order_evaluations

_MOST_LINKS = 100


def run(backend: Backend, child: Child, stored: StoredDomain, job: Job) -> None:
    has_upload = "upload" in job.payload
    upload = read_upload(backend, child, stored, job) if has_upload else Upload()
    if not stored.domain.replay:
        reject_future(upload, job.created_at)
    accepted = accepted_count(upload)
    result: dict[str, Any] = {
        "accepted": accepted,
        "rejected_count": upload.rejections.count,
        "rejected": [rejection._asdict() for rejection in upload.rejections.listed],
        "notes": upload.notes,
    }
    with backend.database.write() as connection:
        if has_upload and not accepted:
            where, reason = upload.rejections.listed[0]
            jobs.finish(connection, job, result, f"nothing could be used; {where}: {reason}")
            return
        closing, nowcast_jobs = _take_in(backend, connection, stored, upload, job)
        if closing.too_late:
            upload.notes.append(f"{closing.too_late} frames had settled and were left as they were")
        result |= {"frames_made": len(closing.made), "frames_revised": len(closing.revised)}
        result |= {"nowcast_jobs": nowcast_jobs[-_MOST_LINKS:]}
        jobs.drop_upload(connection, job.id)
        jobs.finish(connection, job, result)


def _take_in(
    backend: Backend, connection: Connection, stored: StoredDomain, upload: Upload, job: Job
) -> tuple[Closing, list[int]]:
    received_at = job.created_at
    before = domains.read_clock(connection, stored, lock=True)
    stations = readings.load_stations(connection, stored.id)
    if upload.readings:
        sent = upload.readings.stations_in_use()
        sites = same_sites(stations, sent.stations)
        upload.readings = replace(sent, stations=tuple(sites[each] for each in sent.stations))
        stations = readings.add_stations(connection, stored.id, stations, upload.readings.stations)
    closing = Closing(backend, StoredObserved(connection, stored, stations))
    closing.settle(before.now(received_at) or 0)  # first, so that what came too late stays out

    changed, clock = _save(closing.observed, upload, before, received_at)
    now, newest_tick = clock.now(received_at) or 0, clock.newest_tick(received_at)
    upload.notes += notes_on_slow_clocks(stored.domain, upload.readings, min(now, newest_tick))
    closing.take_changes(changed)
    if "remake" in job.payload:
        closing.remake_unsettled(min(now, newest_tick))
    closing.close_ready_ticks(now, newest_tick)
    ordered = order_for_frames(connection, stored, closing.made, closing.revised, newest_tick)
    jobs.record_cause(connection, ordered, job)
    note_times(made=closing.made, revised=closing.revised)

    if clock.confirmed and not before.confirmed:
        frames.settle_no_later_than(connection, stored.id, now, closing.settle_time(0, now))
    closing.settle(now)
    gauge_time = min(now, newest_tick) if upload.readings or "remake" in job.payload else None
    order_evaluations(connection, stored, ordered, gauge_time, settled=closing.settled > 0)
    deadline = _release_verifications(connection, stored, now)
    domains.save_clock(connection, stored.id, clock, deadline and clock.wall_time_of(deadline))
    return closing, ordered


def _save(
    observed: StoredObserved, upload: Upload, clock: Clock, received_at: float
) -> tuple[list[Span], Clock]:
    """Gives the periods whose observations have changed, and the clock that follows from them."""
    changed: list[Span] = []
    if upload.readings:
        new = without_false_corrections(upload.readings, upload, observed)
        new = new.on_stations(observed.stations)
        changed, sent, known_times = readings.save(observed.connection, observed.stored, new)
        gauges = len({station.name for station in observed.stations})
        clock = clock.after_readings(sent, known_times, gauges, received_at) if sent else clock
    for scan in upload.scans:
        clock = clock.after_scan(scan.time, received_at)
        if span := scans.save(observed.connection, observed.stored.id, scan):
            changed.append(span)
    return changed, clock


def _release_verifications(
    connection: Connection, stored: StoredDomain, now: float
) -> float | None:
    """Start those whose frames are final. Gives the next time at which anything is due."""
    grace_s, settle_s = stored.domain.grace_min * MINUTE_S, stored.domain.settle_min * MINUTE_S
    horizon_s = stored.domain.horizon_min * MINUTE_S
    due_time = jobs.release_due(connection, stored.id, now - settle_s - grace_s, horizon_s)
    deadlines = (
        (due_time, settle_s + grace_s),
        (frames.first_open(connection, stored.id), grace_s),
        (frames.next_settle_time(connection, stored.id), 0),
    )
    times = (time + wait_s for time, wait_s in deadlines if time is not None)
    return min((time for time in times if time > now), default=None)

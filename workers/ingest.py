"""The ingest job: store an upload's observations, then make the frames that they complete.

A job with no upload is a timer: a grace period has ended or a frame is due to settle.
Everything is judged by when the upload was received, so a backlog changes no result.
"""

from typing import Any

from sqlalchemy import Connection

from rainfront.clock import SKEW_S, Clock
from rainfront.errors import InputError
from rainfront.observations import Readings
from rainfront.screening import reject
from rainfront.storage import domains, jobs, observations
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Job, UploadLabel
from rainfront.storage.observations import Span
from rainfront.times import format_time
from workers.backend import Backend
from workers.child import Child, ChildTimeoutError
from workers.closing import Closing, settle
from workers.unpacking import Upload, unpack

READ_TIMEOUT_S = 120

_MOST_LINKS = 100


def run(backend: Backend, child: Child, stored: StoredDomain, job: Job) -> None:
    upload = _read(backend, child, stored, job) if job.payload else Upload()
    if not stored.domain.replay:
        _reject_future(upload, job.created_at)
    accepted = len(upload.readings or ()) + len(upload.scans)
    result: dict[str, Any] = {
        "accepted": accepted,
        "rejected_count": upload.rejections.count,
        "rejected": [rejection._asdict() for rejection in upload.rejections.listed],
        "notes": upload.notes,
    }
    with backend.database.write() as connection:
        if job.payload and not accepted:
            where, reason = upload.rejections.listed[0]
            jobs.finish(connection, job, result, f"nothing could be used; {where}: {reason}")
            return
        closing = _take_in(backend, connection, stored, upload, job.created_at)
        if closing.too_late:
            upload.notes.append(f"{closing.too_late} frames had settled and were left as they were")
        result |= {"frames_made": len(closing.made), "frames_revised": len(closing.revised)}
        result |= {"nowcast_jobs": closing.nowcast_jobs[-_MOST_LINKS:]}
        jobs.drop_upload(connection, job.id)
        jobs.finish(connection, job, result)


def _read(backend: Backend, child: Child, stored: StoredDomain, job: Job) -> Upload:
    with backend.database.read() as connection:
        body = jobs.upload_body(connection, job.id)
    try:
        return child.call(
            unpack,
            stored.domain,
            body,
            UploadLabel(**job.payload["upload"]),
            timeout_s=READ_TIMEOUT_S,
        )
    except ChildTimeoutError as error:  # the domain's other uploads wait: do not try again
        raise InputError(f"the file could not be read: {error}") from None


def _reject_future(upload: Upload, received_at: float) -> None:
    limit = received_at + SKEW_S
    reason = f"lies in the future (received {format_time(received_at)}); check clock and time zone"
    if upload.readings:
        future = upload.readings.time > limit
        upload.readings = reject(upload.readings, future, reason, upload.rejections)
    for scan in upload.scans:
        if scan.time > limit:
            upload.rejections.add(f"scan at {format_time(scan.time)}", reason)
    upload.scans = [scan for scan in upload.scans if scan.time <= limit]


def _take_in(
    backend: Backend,
    connection: Connection,
    stored: StoredDomain,
    upload: Upload,
    received_at: float,
) -> Closing:
    before = clock = domains.read_clock(connection, stored, lock=True)
    stations = observations.load_stations(connection, stored.id)
    changed: list[Span] = []
    if upload.readings:
        seen = upload.readings.stations_in_use()
        stations = observations.add_stations(connection, stored.id, stations, seen.stations)
        changed, clock = _save_readings(
            connection, stored, seen.on_stations(stations), clock, received_at
        )
    for scan in upload.scans:
        clock = clock.after_scan(scan.time, received_at)
        if span := observations.save_scan(connection, stored.id, scan):
            changed.append(span)

    closing = Closing(backend, connection, stored, stations, clock, received_at)
    closing.take_changes(changed, settled_by=before.now(received_at))
    closing.close_ready_ticks()
    closing.order_nowcasts()
    wake_at = settle(connection, stored, clock, received_at, was=before)
    domains.save_clock(connection, stored.id, clock, wake_at)
    return closing


def _save_readings(
    connection: Connection, stored: StoredDomain, new: Readings, clock: Clock, received_at: float
) -> tuple[list[Span], Clock]:
    saved = observations.save_readings(connection, stored.id, new)
    gauges = len({station.name for station in new.stations})
    return saved.changed, clock.after_readings(new, saved.known_times, gauges, received_at)

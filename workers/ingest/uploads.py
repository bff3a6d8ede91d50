"""An upload on its way in: read in the child process, and cleared of what must not be stored."""

from collections.abc import Iterator

import numpy as np

from rainfront.arrays import Mask
from rainfront.clock import SKEW_S
from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.gauges.screening import reject
from rainfront.observations import Readings
from rainfront.storage import jobs
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Job, UploadLabel
from rainfront.storage.observed import StoredObserved
from rainfront.times import MINUTE_S, Time, format_time
from workers.backend import Backend
from workers.child import Child, ChildTimeoutError
from workers.ingest.unpacking import Upload, unpack

READ_TIMEOUT_S = 120


def read_upload(backend: Backend, child: Child, stored: StoredDomain, job: Job) -> Upload:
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


def reject_future(upload: Upload, received_at: float) -> None:
    limit = received_at + SKEW_S
    reason = f"lies in the future (received {format_time(received_at)}); check clock and time zone"
    if upload.readings:
        future = upload.readings.time > limit
        upload.readings = reject(upload.readings, future, reason, upload.rejections)
    for scan in upload.scans:
        if scan.time > limit:
            upload.rejections.add(f"scan at {format_time(scan.time)}", reason)
    upload.scans = [scan for scan in upload.scans if scan.time <= limit]


def accepted_count(upload: Upload) -> int:
    readings = len(upload.readings or ())
    if upload.readings and upload.blanked:
        readings -= int(_is_among(upload.readings, upload.blanked).sum())
    return readings + len(upload.scans)


def without_false_corrections(new: Readings, upload: Upload, observed: StoredObserved) -> Readings:
    """A rejected amount marks its minute as unknown, but does not erase a reading stored there."""
    if not upload.blanked:
        return new
    times = [time for _, time in upload.blanked]
    stored = observed.readings(min(times) - 1, max(times))
    held = set(_keys(stored.select(np.isin(stored.time, times))))
    return new.select(~_is_among(new, upload.blanked & held))


def _keys(readings: Readings) -> Iterator[tuple[str, Time]]:
    names = (readings.stations[number].name for number in readings.station.tolist())
    return zip(names, readings.time.tolist(), strict=True)


def _is_among(readings: Readings, keys: set[tuple[str, Time]]) -> Mask:
    among = np.isnan(readings.amount_mm)
    among[among] = [key in keys for key in _keys(readings.select(among))]
    return among


def notes_on_slow_clocks(domain: Domain, sent: Readings | None, now: float) -> list[str]:
    if not sent:
        return []
    newest = np.full(len(sent.stations), -np.inf)
    np.maximum.at(newest, sent.station, sent.time)
    behind_min = (now - newest) / MINUTE_S
    slow = np.flatnonzero(behind_min > domain.stale_after_min)
    if not slow.size:
        return []
    others = f" (so do {slow.size - 1:,} more)" if slow.size > 1 else ""
    return [
        f"station {sent.stations[slow[0]].name} ends {behind_min[slow[0]]:,.0f} min behind the "
        f"domain's clock{others}; if its rain is current, check its clock and time zone"
    ]

"""Each gauge's hourly totals, so that a long window need not read every minute. It is a cache."""

import numpy as np
from sqlalchemy import Connection, delete, select

from rainfront.arrays import Integers
from rainfront.storage import domains
from rainfront.storage.database import Database, upsert
from rainfront.storage.domains import StoredDomain
from rainfront.storage.observed import believed_minutes, stored_observed
from rainfront.storage.tables import gauge_hours
from rainfront.times import HOUR_S, Time
from rainfront.watches.gauges import Stretch

_TAG = b"RFH1"
_KEPT_S = 100 * HOUR_S


def load(
    database: Database, stored: StoredDomain, ends: list[Time], numbers: Integers
) -> dict[Time, Stretch]:
    """The hours that end at `ends`, for some stations. Those that are not there yet are summed."""
    query = select(gauge_hours.c.time, gauge_hours.c.packed)
    query = query.where(gauge_hours.c.domain_id == stored.id, gauge_hours.c.time.in_(ends))
    with database.read() as connection:
        found = {end: each for end, each in connection.execute(query) if each.startswith(_TAG)}
    for end in set(ends) - found.keys():
        with database.write() as connection:
            found[end] = _sum_hour(connection, stored, end)
    return {end: _unpack(end, packed, numbers) for end, packed in found.items()}


def forget(connection: Connection, domain_id: int, after: Time, until: Time) -> None:
    """Under the domain's lock, when readings or flags in (`after`, `until`] change."""
    overlaps = gauge_hours.c.time > after, gauge_hours.c.time < until + HOUR_S
    connection.execute(delete(gauge_hours).where(gauge_hours.c.domain_id == domain_id, *overlaps))


def _sum_hour(connection: Connection, stored: StoredDomain, end: Time) -> bytes:
    domains.lock(connection, stored)  # or a late upload could slip between read and write
    minutes = believed_minutes(stored_observed(connection, stored), end - HOUR_S, end)
    sums = np.sum(Stretch.of(minutes, slice(None))[1:], axis=1, dtype=float)
    packed = _TAG + sums.astype("<f4").tobytes()
    upsert(connection, gauge_hours, [{"domain_id": stored.id, "time": end, "packed": packed}])
    forget(connection, stored.id, -(2**62), end - _KEPT_S)
    return packed


def _unpack(end: Time, packed: bytes, numbers: Integers) -> Stretch:
    sums = np.frombuffer(packed, "<f4", offset=len(_TAG)).reshape(2, 1, -1)
    # Stations that came later had no reading in that hour.
    padded = np.pad(sums, ((0, 0), (0, 0), (0, 1)))
    return Stretch(np.array([end]), *padded.take(numbers, axis=2, mode="clip"))

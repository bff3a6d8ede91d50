"""Stored observations: gauge readings packed by minute, and radar scans on the domain's grid."""

from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, Table, insert, select

from rainfront.arrays import Integers
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.errors import TooLargeError
from rainfront.frames import ObservedBy
from rainfront.observations import Readings, Scan, Station, join_readings
from rainfront.storage import tables
from rainfront.storage.database import upsert
from rainfront.storage.domains import StoredDomain
from rainfront.storage.packing import pack_minute, unpack_frame, unpack_minute
from rainfront.times import MINUTE_S, Time

MAX_STATIONS = 100_000

_LONGEST_S = MAX_PERIOD_MIN * MINUTE_S
_TIMES_PER_QUERY = 5000


class PackedScan(NamedTuple):
    time: Time
    source: str  # tells radars apart; a scan corrects the one with the same time and source
    period_s: int
    observed_by: ObservedBy
    packed: bytes


class Span(NamedTuple):
    """An observation's period."""

    time: Time
    period_s: int


class SavedReadings(NamedTuple):
    changed: list[Span]
    known_times: Integers  # the time of each reading, old or new, in the minutes that were sent


def load_stations(connection: Connection, domain_id: int) -> tuple[Station, ...]:
    table = tables.stations
    query = select(table.c.name, table.c.lat, table.c.lon).where(table.c.domain_id == domain_id)
    return tuple(map(Station._make, connection.execute(query.order_by(table.c.number)).all()))


def add_stations(
    connection: Connection, domain_id: int, known: tuple[Station, ...], seen: tuple[Station, ...]
) -> tuple[Station, ...]:
    """The domain's stations, with the new ones among `seen` at the end."""
    new = sorted(set(seen).difference(known))
    if not new:
        return known
    if len(known) + len(new) > MAX_STATIONS:
        raise TooLargeError(f"a domain holds at most {MAX_STATIONS:,} station positions")
    rows = [
        {"domain_id": domain_id, "number": number, **station._asdict()}
        for number, station in enumerate(new, len(known))
    ]
    connection.execute(insert(tables.stations), rows)
    return (*known, *new)


def save_readings(connection: Connection, domain_id: int, readings: Readings) -> SavedReadings:
    """Merge readings, numbered by the domain's stations, into their minutes."""
    table, times = tables.gauge_minutes, np.unique(readings.time).tolist()
    before: dict[Time, Any] = {}
    for start in range(0, len(times), _TIMES_PER_QUERY):
        sent = table.c.time.in_(times[start : start + _TIMES_PER_QUERY])
        found = connection.execute(select(table).where(table.c.domain_id == domain_id, sent))
        before.update((row.time, row) for row in found)
    stored = [unpack_minute(row.packed, row.time, readings.stations) for row in before.values()]
    merged = join_readings(readings.stations, [*stored, readings]).without_repeats()

    rows, changed = [], []
    edges = [*np.searchsorted(merged.time, times), len(merged)]
    for time, start, stop in zip(times, edges, edges[1:], strict=False):
        minute, old = merged.select(slice(start, stop)), before.get(time)
        packed, period_s = pack_minute(minute), int(minute.period_min.max()) * MINUTE_S
        if old is None or old.packed != packed:
            rows.append(
                {"domain_id": domain_id, "time": time, "period_s": period_s, "packed": packed}
            )
            changed.append(Span(time, max(period_s, old.period_s if old else 0)))
    upsert(connection, table, rows)
    return SavedReadings(changed, merged.time)


def save_scan(connection: Connection, domain_id: int, scan: PackedScan) -> Span | None:
    """None if the same scan was there already."""
    table = tables.scans
    same = (table.c.time == scan.time) & (table.c.source == scan.source)
    old = connection.execute(select(table).where(table.c.domain_id == domain_id, same)).first()
    if old and (old.period_s, old.packed) == (scan.period_s, scan.packed):
        return None
    upsert(connection, table, [{"domain_id": domain_id, **scan._asdict()}])
    return Span(scan.time, max(scan.period_s, old.period_s if old else 0))


def load_readings(
    connection: Connection, domain_id: int, stations: tuple[Station, ...], after: Time, until: Time
) -> Readings:
    """At least the readings that overlap (`after`, `until`] or end within a period before it."""
    table = tables.gauge_minutes
    query = select(table.c.packed, table.c.time).where(_near(table, domain_id, after, until))
    minutes = connection.execute(query.order_by(table.c.time))
    return join_readings(stations, [unpack_minute(*minute, stations) for minute in minutes])


def list_scans(
    connection: Connection, domain_id: int, after: Time, until: Time
) -> list[tuple[str, Span]]:
    """The sources and periods of scans, chosen as in `load_readings`."""
    table = tables.scans
    query = select(table.c.source, table.c.time, table.c.period_s)
    rows = connection.execute(query.where(_near(table, domain_id, after, until)))
    return [(source, Span(time, period_s)) for source, time, period_s in rows]


def load_scans(
    connection: Connection, stored: StoredDomain, after: Time, until: Time
) -> list[Scan]:
    """The scans that overlap (`after`, `until`]."""
    table = tables.scans
    query = select(table).where(_near(table, stored.id, after, until), table.c.time > after)
    return [
        Scan(stored.domain.grid, row.time, row.period_s, unpack_frame(row.packed), row.observed_by)
        for row in connection.execute(query.order_by(table.c.time, table.c.source))
    ]


def _near(table: Table, domain_id: int, after: Time, until: Time) -> ColumnElement[bool]:
    return (
        (table.c.domain_id == domain_id)
        & table.c.time.between(after - _LONGEST_S, until + _LONGEST_S)  # for the index
        & (table.c.time + table.c.period_s >= after)
        & (table.c.time - table.c.period_s < until)
    )

"""Stored gauges: their stations, their readings packed by minute, and the flags on those.

A minute holds its readings resolved into amounts and periods and, where that differs, as they came.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, delete, insert, select

from rainfront.arrays import Integers
from rainfront.errors import TooLargeError
from rainfront.gauges.minutes import Minutes
from rainfront.gauges.periods import RESOLVE_LOOKAHEAD_S, RESOLVE_LOOKBACK_S, resolve_readings
from rainfront.observations import Readings, Station, join_readings
from rainfront.storage import tables
from rainfront.storage.database import upsert
from rainfront.storage.domains import StoredDomain
from rainfront.storage.packing import pack_flags, pack_minute, unpack_flags, unpack_minute
from rainfront.storage.spans import Span, overlapping
from rainfront.times import MINUTE_S, Time

MAX_STATIONS = 100_000

_MINUTES = tables.gauge_minutes


class SavedReadings(NamedTuple):
    changed: list[Span]
    sent: Readings  # the new readings, resolved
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


def save(connection: Connection, stored: StoredDomain, new: Readings) -> SavedReadings:
    """Merge readings, numbered by the domain's stations, into their minutes."""
    changed, sent, known_times = [], [], []
    for part in _far_apart(new):
        before, affected = _minutes_around(connection, stored.id, part)
        old = [unpack_minute(row.raw or row.packed, row.time, new.stations) for row in before]
        raw = join_readings(new.stations, [*old, part]).without_repeats()
        resolved = resolve_readings(raw, stored.domain.gauges.period_min)
        changed += _write(connection, stored.id, before, raw, resolved, affected)
        at_sent_times = resolved.select(np.isin(resolved.time, part.time))
        known_times.append(at_sent_times.time)
        sent.append(at_sent_times.select(np.isin(_keys(at_sent_times), _keys(part))))
    return SavedReadings(changed, join_readings(new.stations, sent), np.concatenate(known_times))


def _keys(readings: Readings) -> Integers:
    return readings.time * len(readings.stations) + readings.station


def _far_apart(readings: Readings) -> Iterator[Readings]:
    """Groups that cannot affect one another, so that a wrong year does not load all between."""
    ordered = readings.select(np.argsort(readings.time, kind="stable"))
    starts = 1 + np.flatnonzero(np.diff(ordered.time) > RESOLVE_LOOKBACK_S)
    return map(ordered.select, map(slice, [0, *starts], [*starts, len(ordered)]))


def _minutes_around(
    connection: Connection, domain_id: int, new: Readings
) -> tuple[list[Row[Any]], range]:
    """The minutes that `new` can change with those they depend on, and the times of the former."""
    first, last = int(new.time[0]), int(new.time[-1])
    mine = _MINUTES.c.domain_id == domain_id
    since, until = first - RESOLVE_LOOKAHEAD_S, last + RESOLVE_LOOKBACK_S
    unresolved = mine, _MINUTES.c.time.between(since, until), _MINUTES.c.raw.is_not(None)
    all_stated = new.raw is None and new.period_min.all()
    if (
        all_stated
        and connection.scalar(select(_MINUTES.c.time).where(*unresolved).limit(1)) is None
    ):
        span = since, until = first, last
    else:
        span = since - RESOLVE_LOOKBACK_S, until + RESOLVE_LOOKAHEAD_S
    found = connection.execute(select(_MINUTES).where(mine, _MINUTES.c.time.between(*span)))
    return list(found), range(since, until + 1)


def _write(
    connection: Connection,
    domain_id: int,
    before: list[Row[Any]],
    raw: Readings,
    resolved: Readings,
    affected: range,
) -> list[Span]:
    """Store those of the `affected` minutes that have changed. Gives those whose rain has."""
    stored, rows, changed = {row.time: row for row in before}, [], []
    for time in filter(affected.__contains__, np.unique(raw.time).tolist()):
        as_sent, minute = (
            each.select(slice(*each.time.searchsorted([time, time + 1])))
            for each in (raw, resolved)
        )
        packed, old = pack_minute(minute), stored.get(time)
        packed_raw = packed if raw is resolved else pack_minute(as_sent)
        period_s = int(minute.period_min.max()) * MINUTE_S
        if old is None or old.packed != packed:
            changed.append(Span(time, max(period_s, old.period_s if old else 0)))
        elif (old.raw or old.packed) == packed_raw:
            continue
        row = {"domain_id": domain_id, "time": time, "period_s": period_s, "packed": packed}
        rows.append({**row, "raw": None if packed_raw == packed else packed_raw})
    upsert(connection, _MINUTES, rows)
    return changed


def load(
    connection: Connection, domain_id: int, stations: tuple[Station, ...], after: Time, until: Time
) -> Readings:
    """At least the readings that overlap (`after`, `until`] or end within a period before it."""
    query = select(_MINUTES.c.packed, _MINUTES.c.time).order_by(_MINUTES.c.time)
    minutes = connection.execute(query.where(overlapping(_MINUTES, domain_id, after, until))).all()
    readings = join_readings(stations, [unpack_minute(*minute, stations) for minute in minutes])
    # A station may have been added since the caller read the list.
    known = readings.station < len(stations)
    return readings if known.all() else readings.select(known)


def save_flags(
    connection: Connection,
    domain_id: int,
    minutes: Minutes,
    flags: NDArray[np.uint8],
    after: Time,
    until: Time,
) -> None:
    """Replace the flags of (`after`, `until`] with those in the rows of `minutes`."""
    table = tables.gauge_flags
    span = table.c.domain_id == domain_id, table.c.time > after, table.c.time <= until
    connection.execute(delete(table).where(*span))
    flagged = np.flatnonzero(flags.any(axis=1)).tolist()
    times = {minutes.start + (row + 1) * MINUTE_S: row for row in flagged}
    rows = [
        {"domain_id": domain_id, "time": time, "packed": pack_flags(flags[row])}
        for time, row in times.items()
        if after < time <= until
    ]
    upsert(connection, table, rows)


def load_flags(connection: Connection, domain_id: int, minutes: Minutes) -> NDArray[np.uint8]:
    """The stored flag of each of `minutes`; OK for one that has not been checked yet."""
    table, flags = tables.gauge_flags, np.zeros(minutes.amounts_mm.shape, np.uint8)
    span = table.c.time.between(minutes.start + 1, minutes.start + len(flags) * MINUTE_S)
    query = select(table.c.time, table.c.packed).where(table.c.domain_id == domain_id, span)
    for time, packed in connection.execute(query):
        of_minute = unpack_flags(packed)[: len(minutes.stations)]
        flags[minutes.rows_until(time) - 1, : len(of_minute)] = of_minute
    return flags

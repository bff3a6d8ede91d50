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


class _Merged(NamedTuple):
    before: list[Row[Any]]
    raw: Readings
    resolved: Readings
    affected: range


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
        merged = _appended(connection, stored, part) or _merged(connection, stored, part)
        changed += _write(connection, stored.id, *merged)
        at_sent_times = merged.resolved.select(np.isin(merged.resolved.time, part.time))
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


def _merged(connection: Connection, stored: StoredDomain, new: Readings) -> _Merged:
    before, affected = _minutes_around(connection, stored.id, new)
    raw = join_readings(new.stations, [_as_sent(before, new.stations), new]).without_repeats()
    return _Merged(before, raw, resolve_readings(raw, stored.domain.gauges.period_min), affected)


def _appended(connection: Connection, stored: StoredDomain, new: Readings) -> _Merged | None:
    """What `_merged` gives for a live feed's newest minute, at far less cost; else None.

    A gauge that also reported a minute ago needs no other history, and changes none of its own.
    """
    time, stations = int(new.time[0]), new.stations
    if new.time[-1] != time or new.raw is not None or new.period_min.all():
        return None
    recent = _minutes_between(connection, stored.id, time - MINUTE_S, time + RESOLVE_LOOKBACK_S)
    known = _as_sent(recent, stations)
    if not recent or recent[-1].time > time or known.raw is not None:
        return None
    past = known.select(known.time < time)
    minute = join_readings(stations, [known.select(known.time == time), new]).without_repeats()
    if resuming := {stations[number].name for number in np.setdiff1d(minute.station, past.station)}:
        since = time - RESOLVE_LOOKAHEAD_S - RESOLVE_LOOKBACK_S
        older = _as_sent(
            _minutes_between(connection, stored.id, since, time - 2 * MINUTE_S), stations
        )
        is_resuming = np.array([station.name in resuming for station in stations])
        past = join_readings(stations, [older.select(is_resuming[older.station]), past])
    without, resolved = (
        resolve_readings(join_readings(stations, parts), stored.domain.gauges.period_min)
        for parts in ([past], [past, minute])
    )
    if not np.array_equal(without.period_min, resolved.period_min[: len(without)]):
        return None
    return _Merged(recent, minute, resolved.select(resolved.time == time), range(time, time + 1))


def _as_sent(minutes: list[Row[Any]], stations: tuple[Station, ...]) -> Readings:
    unpacked = [unpack_minute(row.raw or row.packed, row.time, stations) for row in minutes]
    return join_readings(stations, unpacked)


def _minutes_between(
    connection: Connection, domain_id: int, first: Time, last: Time
) -> list[Row[Any]]:
    mine = _MINUTES.c.domain_id == domain_id, _MINUTES.c.time.between(first, last)
    return list(connection.execute(select(_MINUTES).where(*mine).order_by(_MINUTES.c.time)))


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
    return _minutes_between(connection, domain_id, *span), range(since, until + 1)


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

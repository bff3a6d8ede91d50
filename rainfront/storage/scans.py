"""Stored radar scans, already on their domain's grid."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from rainfront.frames import ObservedBy
from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.storage.database import upsert
from rainfront.storage.packing import digest_of, pack_frame, unpack_frame
from rainfront.storage.spans import Span, overlapping
from rainfront.storage.tables import scans
from rainfront.times import Time


class PackedScan(NamedTuple):
    """A scan corrects the one with the same time and source."""

    time: Time
    source: str
    period_s: int
    observed_by: ObservedBy
    needs_cleaning: bool
    digest: str
    packed: bytes


class ListedScan(NamedTuple):
    time: Time
    period_s: int
    source: str
    digest: str


def pack(scan: Scan) -> PackedScan:
    packed = pack_frame(scan.rates_mm_h)
    about = scan.time, scan.source, scan.period_s or 0, scan.observed_by, scan.needs_cleaning
    return PackedScan(*about, digest_of(repr(about).encode() + packed), packed)


def save(connection: Connection, domain_id: int, scan: PackedScan) -> Span | None:
    """None if the same scan was there already."""
    same = scans.c.domain_id == domain_id, scans.c.time == scan.time, scans.c.source == scan.source
    old = connection.execute(select(scans.c.digest, scans.c.period_s).where(*same)).first()
    if old and old.digest == scan.digest:
        return None
    upsert(connection, scans, [{"domain_id": domain_id, **scan._asdict()}])
    return Span(scan.time, max(scan.period_s, old.period_s if old else 0))


def list_near(connection: Connection, domain_id: int, after: Time, until: Time) -> list[ListedScan]:
    """The scans that overlap (`after`, `until`] or end within a period before it."""
    query = select(*(scans.c[name] for name in ListedScan._fields))
    query = query.where(overlapping(scans, domain_id, after, until))
    rows = connection.execute(query.order_by(scans.c.time, scans.c.source))
    return [ListedScan(*row) for row in rows]


def load(connection: Connection, domain_id: int, grid: Grid, listed: ListedScan) -> Scan:
    same = scans.c.time == listed.time, scans.c.source == listed.source
    row = connection.execute(select(scans).where(scans.c.domain_id == domain_id, *same)).one()
    rates_mm_h = unpack_frame(row.packed)
    about = row.observed_by, row.source, row.needs_cleaning
    return Scan(grid, row.time, row.period_s, rates_mm_h, *about)

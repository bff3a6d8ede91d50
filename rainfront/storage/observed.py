"""The stored observations of a domain, as frames are made from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from sqlalchemy import Connection

from rainfront.analysis.observed import ScanRef, Verdict
from rainfront.gauges.minutes import Minutes, by_minute
from rainfront.observations import Readings, Scan, Station
from rainfront.storage import overrides, readings, scans
from rainfront.storage.domains import StoredDomain
from rainfront.times import Time


@dataclass(frozen=True)
class StoredObserved:
    connection: Connection
    stored: StoredDomain
    stations: tuple[Station, ...]

    def readings(self, after: Time, until: Time) -> Readings:
        return readings.load(self.connection, self.stored.id, self.stations, after, until)

    def verdicts(self) -> dict[str, Verdict]:
        return overrides.in_force(self.connection, self.stored.domain.name)

    def scan_refs(self, after: Time, until: Time) -> Sequence[ScanRef]:
        near = scans.list_near(self.connection, self.stored.id, after, until)
        return [ScanRef(scan.time, scan.period_s, scan) for scan in near if scan.time > after]

    def scan(self, ref: ScanRef) -> Scan:
        listed = cast(scans.ListedScan, ref.key)
        return scans.load(self.connection, self.stored.id, self.stored.domain.grid, listed)


def stored_observed(connection: Connection, stored: StoredDomain) -> StoredObserved:
    return StoredObserved(connection, stored, readings.load_stations(connection, stored.id))


def believed_minutes(observed: StoredObserved, after: Time, until: Time) -> Minutes:
    """The gauges' minutes, less those that were flagged."""
    minutes = by_minute(observed.readings(after, until), after, until)
    return minutes.without(
        readings.load_flags(observed.connection, observed.stored.id, minutes) > 0
    )

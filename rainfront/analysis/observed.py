"""What frames are made from. The service's database and an archive of files both offer it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, Protocol, TypeAlias

from rainfront.domain import Domain
from rainfront.observations import Readings, Scan, Station
from rainfront.precision import rounded
from rainfront.radar.regridding import regrid
from rainfront.times import MINUTE_S, Time

# Radars stamp a scan some seconds off its nominal time.
_SCAN_JITTER_S = 30

# An operator's word on a gauge.
Verdict: TypeAlias = Literal["blocked", "trusted", "auto"]


class ScanRef(NamedTuple):
    """A scan that has not been read yet. Scans with equal references have equal rain."""

    time: Time
    period_s: int
    key: Hashable


class Observed(Protocol):
    """A span is (`after`, `until`], and gives at least the observations that overlap it."""

    @property
    def stations(self) -> tuple[Station, ...]: ...

    def readings(self, after: Time, until: Time) -> Readings:
        """Resolved, and numbered by `stations`."""

    def verdicts(self) -> Mapping[str, Verdict]:
        """By the name of the gauge; "auto" for those that have none."""

    def scan_refs(self, after: Time, until: Time) -> Sequence[ScanRef]: ...

    def scan(self, ref: ScanRef) -> Scan | None:
        """As from `fit_scan`; None if it cannot be read."""


def fit_scan(domain: Domain, scan: Scan) -> Scan:
    """The scan on the domain's grid, with its period stated and its stamp's jitter removed."""
    return replace(
        scan,
        grid=domain.grid,
        time=nominal_time(domain, scan.time),
        period_s=scan_period_s(domain, scan.period_s),
        rates_mm_h=rounded(regrid(scan.rates_mm_h, scan.grid, domain.grid)),
    )


def scan_period_s(domain: Domain, stated_s: int | None) -> int:
    return stated_s or (domain.radar.period_min or domain.step_min) * MINUTE_S


def nominal_time(domain: Domain, scan_time: Time) -> Time:
    tick = domain.tick_at_or_before(scan_time + _SCAN_JITTER_S)
    return tick if abs(tick - scan_time) <= _SCAN_JITTER_S else scan_time

"""From observations to a domain's frames.

A frame is a function of the observations that overlap its step and of nothing else, so the order
in which they came cannot matter. The service and the offline commands both make frames here.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rainfront.arrays import Floats, Mask
from rainfront.domain import Domain
from rainfront.frames import Frame, ObservedBy
from rainfront.gridding import gridder_for
from rainfront.observations import Readings, Scan
from rainfront.precision import rounded
from rainfront.regridding import regrid
from rainfront.times import MINUTE_S, Time

# The share of a step that must be observed. For gauges it is high enough that totals over a
# longer period than the one assumed, which leave gaps, are never scaled up as if minutes were lost.
_GAUGE_COVER = 0.75
_SCAN_COVER = 0.5
# Radars stamp a scan some seconds off its nominal time.
_SCAN_JITTER_S = 30
_CELLS_AT_ONCE = 2_000_000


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


def ticks_touched(domain: Domain, time: Time, period_s: int) -> range:
    """The ticks of the frames that overlap an observation."""
    return domain.ticks(time - period_s, time + domain.step_s - 1)


def make_frames(
    domain: Domain, ticks: Sequence[Time], readings: Readings | None, scans: Sequence[Scan]
) -> Iterator[Frame]:
    """The frames at `ticks`, less those in which nothing was observed.

    `ticks` ascend and lie close together: memory grows with their span. `readings` hold no
    repeats, and `scans` come from `fit_scan`. Where both see a cell, the scan is taken.
    """
    for tick, gauged in zip(ticks, _gauge_fields(domain, ticks, readings), strict=True):
        overlapping = _scans_of_step(domain, tick, scans)
        kinds: set[ObservedBy] = set()
        rates_mm_h = _scan_field(domain, tick, overlapping)
        if rates_mm_h is not None:
            kinds.update(scan.observed_by for scan in overlapping)
        if gauged is not None and rates_mm_h is None:
            rates_mm_h, kinds = gauged, {"gauges"}
        elif gauged is not None and rates_mm_h is not None:
            rates_mm_h = np.where(np.isnan(rates_mm_h), gauged, rates_mm_h)
            kinds.add("gauges")
        if rates_mm_h is not None:
            yield Frame(tick, rounded(rates_mm_h), kinds.pop() if len(kinds) == 1 else "both")


def station_rates(domain: Domain, ticks: Sequence[Time], readings: Readings) -> Floats:
    """(tick, station) mean rates in mm/h over each step; NaN where too little of it is known."""
    ends_min = np.asarray(ticks) // MINUTE_S
    first_min = int(ends_min[0]) - domain.step_min
    amounts_mm, known = _by_minute(
        readings, domain.gauges.period_min, first_min, int(ends_min[-1]) - first_min
    )
    # Summed minute by minute: a running sum's rounding would depend on where it began.
    minutes = (ends_min - first_min)[:, None] - 1 - np.arange(domain.step_min)
    known_min = known[minutes].sum(axis=1)
    rates_mm_h = 60 * amounts_mm[minutes].sum(axis=1) / np.maximum(known_min, 1)
    return np.where(known_min >= _GAUGE_COVER * domain.step_min, rates_mm_h, np.nan)


def _by_minute(
    readings: Readings, default_min: int, first_min: int, minutes: int
) -> tuple[Floats, Mask]:
    """(minute, station) amounts, each spread evenly over its period, and which are known.

    Stated periods that overlap, as in a rolling total, hold the same rain and are averaged.
    Assumed ones overlap only because the station reports more often than assumed, and add up.
    """
    readings = readings.select(np.isfinite(readings.amount_mm))
    periods_min = readings.with_default_period(default_min).period_min
    stations = len(readings.stations)
    amounts_mm = np.zeros(minutes * stations)
    known = np.zeros(minutes * stations, bool)
    stated = np.zeros(minutes * stations, np.int8)
    last_minute = readings.time // MINUTE_S - first_min - 1
    share_mm = readings.amount_mm / periods_min.astype(np.float64)
    for back in range(int(periods_min.max(initial=0))):
        minute = last_minute - back
        used = (back < periods_min) & (minute >= 0) & (minute < minutes)
        slots = minute[used] * stations + readings.station[used]
        amounts_mm[slots] += share_mm[used]  # without repeats, no slot comes twice
        known[slots] = True
        stated[slots] += readings.period_min[used] > 0
    amounts_mm /= np.maximum(stated, 1)
    return amounts_mm.reshape(minutes, stations), known.reshape(minutes, stations)


def _gauge_fields(
    domain: Domain, ticks: Sequence[Time], readings: Readings | None
) -> Iterable[Floats | None]:
    if not readings or not len(ticks):
        yield from [None] * len(ticks)
        return
    gridder = gridder_for(domain.grid, readings.stations, domain.gauges.reach_km)
    rates_mm_h = station_rates(domain, ticks, readings)
    at_once = max(1, _CELLS_AT_ONCE // (domain.grid.rows * domain.grid.columns))
    for start in range(0, len(ticks), at_once):
        yield from map(_if_any_known, gridder(rates_mm_h[start : start + at_once]))


def _scans_of_step(domain: Domain, tick: Time, scans: Sequence[Scan]) -> list[Scan]:
    """A scan of exactly this step stands alone: others of a rolling series would blur it."""
    exact = [scan for scan in scans if (scan.time, scan.period_s) == (tick, domain.step_s)]
    return exact or [scan for scan in scans if _overlap_s(domain, tick, scan) > 0]


def _overlap_s(domain: Domain, tick: Time, scan: Scan) -> int:
    return min(tick, scan.time) - max(tick - domain.step_s, scan.time - (scan.period_s or 0))


def _scan_field(domain: Domain, tick: Time, scans: Sequence[Scan]) -> Floats | None:
    """The mean of the scans, each weighted by its overlap with the step."""
    if not scans:
        return None
    if len(scans) == 1:
        enough = _overlap_s(domain, tick, scans[0]) >= _SCAN_COVER * domain.step_s
        return _if_any_known(scans[0].rates_mm_h) if enough else None
    weighted = np.zeros(domain.grid.shape)
    known_s = np.zeros(domain.grid.shape)
    for scan in scans:
        overlap_s, known = _overlap_s(domain, tick, scan), np.isfinite(scan.rates_mm_h)
        weighted += np.where(known, scan.rates_mm_h, 0) * np.float64(overlap_s)
        known_s += known * overlap_s
    known_s[known_s < _SCAN_COVER * domain.step_s] = np.nan
    return _if_any_known((weighted / known_s).astype(np.float32))


def _if_any_known(rates_mm_h: Floats) -> Floats | None:
    return None if np.isnan(rates_mm_h).all() else rates_mm_h

"""The gauges' rain in each step: checked, with short gaps filled, and beside the radar's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rainfront import quality
from rainfront.analysis import merging
from rainfront.analysis.observed import Observed, ScanRef
from rainfront.arrays import Floats
from rainfront.domain import Domain
from rainfront.gauges.caching import NetworkCache
from rainfront.gauges.minutes import Minutes, by_minute
from rainfront.grid import Grid
from rainfront.observations import Station
from rainfront.times import MINUTE_S, Time

_FILL_CONTEXT_S = quality.FILL_CONTEXT_MIN * MINUTE_S
# Or more, where the look-back over a mosaic of many radars holds more.
_SAMPLED_SCANS_KEPT = 1000


def context_s(domain: Domain) -> tuple[int, int]:
    """How long before and after its tick the observations lie that a frame can depend on."""
    return _checked_s(domain) + quality.LOOKBACK_MIN * MINUTE_S, _FILL_CONTEXT_S


def _checked_s(domain: Domain) -> int:
    return merging.look_back_steps(domain.step_min) * domain.step_s + _FILL_CONTEXT_S


class GaugeSteps:
    """For the ticks from `first` to `last`."""

    def __init__(self, domain: Domain, observed: Observed, first: Time, last: Time) -> None:
        self._domain = domain
        before_s, after_s = context_s(domain)
        span = first - before_s, last + after_s
        raw = by_minute(observed.readings(*span), *span)
        self._radar = _radar_at_gauges(domain.grid, observed, raw)
        self.recent = recent = raw.between(first - _checked_s(domain), span[1])
        ruled = observed.verdicts()
        verdicts = np.array([ruled.get(each.name) for each in raw.stations] if ruled else None)
        # With the checks off, every gauge is trusted but for those that an operator has blocked.
        self.flags = quality.check(
            raw.amounts_mm,
            raw.stations,
            len(recent.amounts_mm),
            period_min=raw.period_min,
            radar_mm=None if self._radar is None else self._radar.amounts_mm,
            trusted=(verdicts == "trusted") | (not domain.gauges.check),
            blocked=verdicts == "blocked",
        )
        self.checked = recent.without(self.flags != quality.Flag.OK)

    def measured_mm_h(self, ticks: Sequence[Time]) -> Floats:
        """(tick, station) rates with nothing filled in: the truth at the gauges."""
        return self.checked.step_rates(ticks, self._domain.step_min)

    def filled_mm_h(self, ticks: Sequence[Time], *, settled: bool) -> Floats:
        """(tick, station) rates. Only a settled step's gaps are filled from later minutes too."""
        if not self._domain.gauges.fill:
            return self.measured_mm_h(ticks)
        step_min, span_s = self._domain.step_min, self._domain.step_s + _FILL_CONTEXT_S
        if settled:
            return _filled(self.checked).step_rates(ticks, step_min)
        pasts = (_filled(self.checked.between(tick - span_s, tick)) for tick in ticks)
        rates = [past.step_rates([tick], step_min) for past, tick in zip(pasts, ticks, strict=True)]
        return np.concatenate(rates)

    def pairs(self, tick: Time) -> merging.Pairs:
        """What the gauges and the radar above them measured lately."""
        domain, steps = self._domain, merging.look_back_steps(self._domain.step_min)
        ticks = range(tick - (steps - 1) * domain.step_s, tick + 1, domain.step_s)
        gauge_mm_h = self.measured_mm_h(ticks)
        if self._radar is None:
            radar_mm_h = np.full_like(gauge_mm_h, np.nan)
        else:
            radar_mm_h = self._radar.step_rates(ticks, domain.step_min)
        return merging.Pairs(self.checked.stations, domain.step_min, gauge_mm_h, radar_mm_h)


def _filled(minutes: Minutes) -> Minutes:
    return replace(minutes, amounts_mm=quality.fill_gaps(minutes.amounts_mm, minutes.stations)[0])


def _radar_at_gauges(grid: Grid, observed: Observed, gauges: Minutes) -> Minutes | None:
    """The radar's rain in the same minutes, in the cell of each gauge."""
    refs = observed.scan_refs(gauges.start, gauges.start + len(gauges.amounts_mm) * MINUTE_S)
    if not refs:
        return None
    sampled = _samples_for(grid, gauges.stations)
    total_mm_h, scans = np.zeros(gauges.amounts_mm.shape), np.zeros(gauges.amounts_mm.shape, "i2")
    for ref in refs:
        if ref not in sampled:
            sampled[ref] = _sample(grid, observed, ref)
        ends = np.array([ref.time - ref.period_s, ref.time]) + MINUTE_S // 2
        rows = slice(*gauges.rows_until(ends).clip(0))
        total_mm_h[rows] += np.nan_to_num(sampled[ref])
        scans[rows] += np.isfinite(sampled[ref])
    for oldest in list(sampled)[: -max(_SAMPLED_SCANS_KEPT, 2 * len(refs))]:
        del sampled[oldest]
    with np.errstate(invalid="ignore"):
        return replace(gauges, amounts_mm=(total_mm_h / scans / 60).astype(np.float32))


def _sample(grid: Grid, observed: Observed, ref: ScanRef) -> Floats:
    scan = observed.scan(ref)
    if scan is None or scan.observed_by == "gauges":  # gridded gauges are no second opinion
        return np.full(len(observed.stations), np.nan)
    return merging.at_stations(grid, observed.stations, scan.rates_mm_h)


@NetworkCache
def _samples_for(grid: Grid, stations: tuple[Station, ...]) -> dict[ScanRef, Floats]:
    """Kept, because each frame looks back over hours of scans."""
    return {}

"""From observations to a domain's frames. The service and the offline commands both come here.

A frame is a function of the observations and of nothing else, so the order in which they came
cannot matter. Forecasts start from frames as they are first made, from nothing after their step.
A frame that has *settled* also has its gauges' short gaps filled from the minutes after it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from rainfront.analysis.gauge_steps import GaugeSteps
from rainfront.analysis.merging import merge
from rainfront.analysis.observed import Observed, ScanRef
from rainfront.arrays import Floats
from rainfront.domain import Domain
from rainfront.frames import Frame, ObservedBy
from rainfront.gauges.gridding import gridder_for
from rainfront.observations import Scan
from rainfront.precision import rounded
from rainfront.radar.scan_fields import lookback_s, scan_field, scans_of_step
from rainfront.times import Time

_CELLS_AT_ONCE = 2_000_000


def ticks_touched(domain: Domain, time: Time, period_s: int) -> range:
    """The ticks of the frames that overlap an observation."""
    return domain.ticks(time - period_s, time + domain.step_s - 1)


class Framing:
    """The frames at some `ticks`, which ascend and lie close: memory grows with their span."""

    def __init__(self, domain: Domain, observed: Observed, ticks: Sequence[Time]) -> None:
        self._domain = domain
        self._observed = observed
        self._ticks = ticks
        self._scans: dict[ScanRef, Scan | None] = {}
        self.gauges = (
            GaugeSteps(domain, observed, ticks[0], ticks[-1]) if observed.stations else None
        )

    def frames(self, *, settled: bool) -> Iterator[Frame]:
        """In order, less those in which nothing was observed."""
        for tick, (gauged, gauge_count) in zip(self._ticks, self._gauged(settled), strict=True):
            scans = self._scans_for(tick)
            scanned = scan_field(self._domain, tick, scans) if scans else None
            if scanned is None:
                if gauged is not None:
                    yield Frame(tick, rounded(gauged), "gauges", gauge_count)
                continue
            used = scans_of_step(self._domain, tick, scans)
            kinds: set[ObservedBy] = {scan.observed_by for scan in used}
            pairs = self.gauges and self.gauges.pairs(tick)
            # Gauges that report less often than the radar still correct it between their reports.
            recent = int(np.isfinite(pairs.gauge_mm_h).any(axis=0).sum()) if pairs else 0
            if pairs and (gauge_count := max(gauge_count, recent)):
                field = np.full_like(scanned, np.nan) if gauged is None else gauged
                scanned = merge(self._domain.grid, scanned, field, pairs)
                kinds.add("gauges")
            radars = tuple(sorted({scan.source for scan in used}))
            observed_by = kinds.pop() if len(kinds) == 1 else "both"
            yield Frame(tick, rounded(scanned), observed_by, gauge_count, radars)

    def _gauged(self, settled: bool) -> Iterator[tuple[Floats | None, int]]:
        """For each tick, the gridded gauges and how many they are."""
        if self.gauges is None:
            yield from [(None, 0)] * len(self._ticks)
            return
        grid = self._domain.grid
        gridder = gridder_for(grid, self._observed.stations, self._domain.gauges.reach_km)
        rates_mm_h = self.gauges.filled_mm_h(self._ticks, settled=settled)
        counts = np.isfinite(rates_mm_h).sum(axis=1).tolist()
        at_once = max(1, _CELLS_AT_ONCE // (grid.rows * grid.columns))
        for start in range(0, len(self._ticks), at_once):
            for number, field in enumerate(gridder(rates_mm_h[start : start + at_once]), start):
                yield (None, 0) if np.isnan(field).all() else (field, counts[number])

    def _scans_for(self, tick: Time) -> list[Scan]:
        """Those of the step, and the earlier ones that show their clutter."""
        after, held = tick - self._domain.step_s, self._scans
        self._scans = {}
        scans = self._read(after, tick, held)
        if back_s := lookback_s(scans):
            scans = self._read(after - back_s, tick, held | self._scans)
        return scans

    def _read(self, after: Time, until: Time, held: dict[ScanRef, Scan | None]) -> list[Scan]:
        refs = self._observed.scan_refs(after, until)
        self._scans = {ref: held[ref] if ref in held else self._observed.scan(ref) for ref in refs}
        return [scan for scan in self._scans.values() if scan is not None]

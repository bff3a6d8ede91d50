"""Rules against the gauges themselves, whose cloudbursts a grid flattens and delays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from rainfront.arrays import Floats, Integers
from rainfront.earth import KM_PER_DEGREE
from rainfront.gauges.minutes import Minutes
from rainfront.observations import Station
from rainfront.times import HOUR_S, MINUTE_S, Time
from rainfront.watches.rules import HOLD_SHARE, Finding, Rule

# A point reads the gauges this near.
NEAR_KM = 1.0
# Gauges may send several minutes at once, and a short window's peak must not fall between uploads.
_LOOK_BACK_MIN = 15


class Stretch(NamedTuple):
    """Consecutive periods of equal length, as (period, gauge) arrays with 0 mm for unknown."""

    ends: Integers
    amounts_mm: Floats
    known_min: Floats

    @classmethod
    def of(cls, minutes: Minutes, numbers: Integers | slice) -> "Stretch":
        amounts_mm = minutes.amounts_mm[:, numbers]
        ends = minutes.start + MINUTE_S * np.arange(1, len(amounts_mm) + 1)
        known = np.isfinite(amounts_mm)
        return cls(ends, np.where(known, amounts_mm, 0), known.astype(np.float32))


def patience_min(period_min: Integers | int, stale_after_min: float) -> Floats:
    """How long after its last reading a gauge counts as silent."""
    return np.asarray(period_min + np.maximum(stale_after_min, np.divide(period_min, 2)))


def gauges_at(shapes: Sequence[shapely.Geometry], stations: Sequence[Station]) -> list[Integers]:
    """For each point or area, the numbers of the stations near or in it."""
    lat, lon = np.array([station[1:] for station in stations], float).reshape(-1, 2).T
    lon = (lon + 180) % 360 - 180
    tree = shapely.STRtree(shapely.points(lon, lat))
    found: list[Integers] = []
    for shape in shapes:
        if isinstance(shape, shapely.Point):
            east = ((lon - shape.x + 180) % 360 - 180) * np.cos(np.radians(shape.y))
            found.append(np.flatnonzero(KM_PER_DEGREE * np.hypot(east, lat - shape.y) <= NEAR_KM))
        else:
            found.append(np.sort(tree.query(shape, "intersects")))
    return found


class LastReports(NamedTuple):
    ends: Integers  # where each gauge's windows end: at its last reading, or now if it is silent
    silent: Integers

    @classmethod
    def of(cls, recent: Minutes, numbers: Integers, stale_after_min: float) -> "LastReports":
        known = np.isfinite(recent.amounts_mm[:, numbers])
        ago_min = known[::-1].argmax(axis=0)
        period_min = recent.period_min[len(known) - 1 - ago_min, numbers].astype(int)
        silent = ~known.any(axis=0) | (ago_min > patience_min(period_min, stale_after_min))
        return cls(recent.start + MINUTE_S * (len(known) - ago_min * ~silent), silent)

    def hours(self, windows_min: Collection[int], until: Time) -> dict[Time, bool]:
        """The ends of the hours up to `until` that the windows reach, and if one starts in it."""
        first, last = int(self.ends.min()) - _LOOK_BACK_MIN * MINUTE_S, int(self.ends.max())
        backs_s = [0, *(window_min * MINUTE_S for window_min in windows_min)]
        oldest = (first - max(backs_s)) // HOUR_S * HOUR_S
        return {
            end: any(end - HOUR_S < last - back_s and end > first - back_s for back_s in backs_s)
            for end in range(oldest + HOUR_S, until + 1, HOUR_S)
        }


@dataclass(frozen=True)
class GaugeTotals:
    """The totals of one window's length."""

    names: Sequence[str]
    ends: Integers  # (minutes back, gauge)
    totals_mm: Floats  # likewise
    largest_mm: Floats
    known_fraction: Floats  # of the newest window; 0 for a silent gauge
    has_data: Floats
    record: "GaugeRecord"

    def known_by_name(self, members: Integers) -> dict[str, float]:
        """A gauge that has moved is two stations, of which the better known counts."""
        pairs = zip(self.known_fraction[members].tolist(), members.tolist(), strict=True)
        return {self.names[number]: known for known, number in sorted(pairs)}

    def finding(self, rule: Rule, members: Integers) -> Finding | None:
        """For a maximum the wettest gauge, else the mean of all. None if it is too low to alert."""
        bar_mm = HOLD_SHARE * rule.lowest_mm - 1e-9
        if not members.size or self.largest_mm[members].max() < bar_mm:
            return None
        members = members[np.flatnonzero(self.has_data[members])]
        is_mean = rule.statistic == "mean" and len(members) > 1
        totals_mm = self.totals_mm[0, members] if is_mean else self.largest_mm[members]
        total_mm = round(float(self._mean_mm(rule, members) if is_mean else totals_mm.max()), 2)
        if total_mm < bar_mm:
            return None
        wet = members[np.argsort(-totals_mm, kind="stable")[: (totals_mm >= bar_mm).sum()]]
        reached = self.ends[:, wet][self.totals_mm[:, wet] >= rule.lowest_mm]
        onset = None
        if total_mm >= rule.lowest_mm:
            onset = int(self.ends[0, members].max() if is_mean else reached.min())
        peak = self.record.peak(wet[0], rule.window_min + _LOOK_BACK_MIN)
        names = tuple(self.names[number] for number in wet)
        return Finding(total_mm, total_mm, float(self.known_fraction[wet[0]]), onset, *peak, names)

    def _mean_mm(self, rule: Rule, members: Integers) -> float:
        """A gauge's gaps are not dry. Yet a mean is never more than one gauge has measured."""
        totals_mm = self.totals_mm[0, members]
        if self.known_fraction[members].min() == 1:
            return totals_mm.mean()
        filled_mm = totals_mm + self.record.gaps_mm(members, rule.window_min)
        return min(filled_mm.mean(), totals_mm.max())


class GaugeRecord:
    """Running totals: by the minute where windows start and end, and by the hour between."""

    def __init__(
        self, names: Sequence[str], stretches: Sequence[Stretch], reports: LastReports
    ) -> None:
        self._names, self._reports, self._recent = names, reports, stretches[-1]
        self._ends, amounts_mm, known_min = map(np.concatenate, zip(*stretches, strict=True))
        self._so_far = np.zeros((2, len(self._ends) + 1, len(names)))
        np.cumsum([amounts_mm, known_min], axis=1, dtype=float, out=self._so_far[:, 1:])

    def totals(self, window_min: int) -> GaugeTotals:
        ends = self._reports.ends - MINUTE_S * np.arange(_LOOK_BACK_MIN)[:, None]
        totals_mm, known_min = self._until(ends) - self._until(ends - window_min * MINUTE_S)
        totals_mm = totals_mm.round(2)
        known_fraction = known_min[0] / window_min * ~self._reports.silent
        largest_mm, has_data = totals_mm.max(axis=0), known_min.any(axis=0)
        return GaugeTotals(self._names, ends, totals_mm, largest_mm, known_fraction, has_data, self)

    def gaps_mm(self, gauges: Integers, window_min: int) -> Floats:
        """For the gaps in each gauge's newest window, the mean rain of the others meanwhile."""
        amounts_mm, known_min = np.diff(self._so_far[:, :, gauges], axis=1)
        rates = amounts_mm.sum(axis=1) / np.maximum(known_min.sum(axis=1), 1)  # in mm a minute
        missed_min = known_min.max(axis=1, keepdims=True) - known_min
        age_s = self._reports.ends[gauges] - self._ends[:, None]
        return rates @ (missed_min * (age_s >= 0) * (age_s < window_min * MINUTE_S))

    def peak(self, gauge: int, span_min: int) -> tuple[Time, float]:
        """The end and the rate of the gauge's heaviest minute in the last hours."""
        stop = int(self._recent.ends.searchsorted(self._reports.ends[gauge], "right"))
        start = max(0, stop - span_min)
        row = start + self._recent.amounts_mm[start:stop, gauge].argmax()
        rate_mm_h = round(60 * float(self._recent.amounts_mm[row, gauge]), 1)
        return int(self._recent.ends[row]), rate_mm_h

    def _until(self, times: Integers) -> Floats:
        rows = self._ends.searchsorted(times, "right")
        return self._so_far[:, rows, np.arange(len(self._names))]

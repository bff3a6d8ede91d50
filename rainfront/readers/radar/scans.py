"""What every radar format shares: from a file's values to checked, capped and despeckled scans."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from rainfront.arrays import Floats, Integers
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.errors import InputError
from rainfront.frames import MAX_RATE_MM_H
from rainfront.grid import Grid
from rainfront.observations import Rejections, Scan
from rainfront.radar.clutter import remove_speckle, speckle_cells
from rainfront.readers.checks import damage_reported
from rainfront.readers.plausible import FIRST_TIME, LAST_TIME, TIME_RANGE, period_fault
from rainfront.readers.radar.measures import DBZ, Measure, to_rates
from rainfront.readers.radar.section import RadarSection
from rainfront.readers.section_hint import needs_radar_setting
from rainfront.readers.sources import GridSource, GridSummary, Peak
from rainfront.spacing import commonest
from rainfront.times import MINUTE_S, Time, format_time

HAIL_CAP_DBZ = 55
MAX_DBZ = 100


class RadarScans(GridSource):
    def __init__(self, format: str, grid: Grid, measure: Measure, settings: RadarSection) -> None:
        self.grid, self.observed_by, self.rejections = grid, "radar", Rejections()
        self._format, self._measure, self._settings = format, measure, settings
        self._is_reflectivity = measure.kind == "reflectivity"
        self._cleans = self._is_reflectivity if settings.clean is None else settings.clean
        self._reported: set[int] = set()

    @abstractmethod
    def _values(self, index: int) -> Floats:
        """A new array in the file's own unit."""

    def _set_times(self, times: Integers, periods_s: Integers, *, has_both_ends: bool) -> None:
        """`periods_s` is 0 where unknown. Unless the file states both ends, the section counts."""
        settings = self._settings
        usual_s = commonest(periods_s)
        if not has_both_ends and (settings.period_min or settings.stamp == "start"):
            usual_s = (settings.period_min or 0) * MINUTE_S or usual_s
            periods_s = np.full(len(times), usual_s)
            if settings.stamp == "start" and not usual_s:
                raise needs_radar_setting(
                    'stamp is "start", but the scan has no period', "period_min"
                )
            times = times + periods_s * (settings.stamp == "start")
        if self._measure.kind == "depth" and not usual_s:
            raise needs_radar_setting("an amount of rain with no period", "period_min")
        if periods_s.max() > MAX_PERIOD_MIN * MINUTE_S:
            raise InputError(period_fault(periods_s.max() / MINUTE_S))
        if times[0] < FIRST_TIME or times[-1] > LAST_TIME:
            raise InputError(f"the scan's time lies outside {TIME_RANGE}")
        self.times, self._periods_s, self.period_s = times, periods_s, usual_s or None

    def read(self, index: int) -> Scan:
        rates_mm_h = self._rates(self._possible_values(index), index)
        cap_dbz = self._settings.hail_cap_dbz or (HAIL_CAP_DBZ if self._is_reflectivity else None)
        if cap_dbz:
            cap = to_rates(np.array([cap_dbz], np.float32), Measure("", DBZ), 0, self._settings)
            np.minimum(rates_mm_h, cap[0], out=rates_mm_h)
        rates_mm_h = self._on_grid(rates_mm_h)
        if self._cleans:
            remove_speckle(rates_mm_h, speckle_cells(self.grid))
        time, period_s = int(self.times[index]), int(self._periods_s[index]) or None
        return Scan(
            self.grid, time, period_s, rates_mm_h, self.observed_by, self._source, self._cleans
        )

    def describe(self) -> GridSummary:
        peak, unknown_share = None, 0.0
        for index, time in enumerate(self.times):
            values = self._possible_values(index)
            unknown = np.isnan(values)
            unknown_share += np.count_nonzero(unknown) / unknown.size / len(self.times)
            values[unknown] = -np.inf
            row, column = divmod(int(values.argmax()), values.shape[1])
            value = values[row, column]
            rate_mm_h = float(self._rates(np.array([value]), index)[0])
            if rate_mm_h > (peak.rate_mm_h if peak else 0):
                peak = Peak(
                    float(f"{value:.6g}"), rate_mm_h, int(time), *self._lon_lat(row, column)
                )
        name, unit = self._measure.name, self._measure.unit
        start, end = int(self.times[0]), int(self.times[-1])
        return GridSummary(self._format, name, unit, start, end, unknown_share, peak)

    @cached_property
    def _source(self) -> str:
        """A composite is known by the area that it covers, to about a kilometre."""
        return ",".join(f"{edge:.2f}" for edge in self.grid.bbox())

    def _on_grid(self, rates_mm_h: Floats) -> Floats:
        return rates_mm_h

    def _lon_lat(self, row: int, column: int) -> tuple[float, float]:
        lon, lat = self.grid.lon_lat(row, column)
        return (float(lon) + 180) % 360 - 180, float(lat)

    def _rates(self, values: Floats, index: int) -> Floats:
        return to_rates(values, self._measure, int(self._periods_s[index]), self._settings)

    def _possible_values(self, index: int) -> Floats:
        values = self._values(index)
        if self._is_reflectivity:
            faults = {f"impossible reflectivity (over {MAX_DBZ} dBZ)": values > MAX_DBZ}
        else:
            most = MAX_RATE_MM_H / float(self._rates(np.ones(1), index)[0])
            faults = {
                "negative rain": values < 0,
                f"impossible rain (over {MAX_RATE_MM_H:g} mm/h)": values > most,
            }
        for reason, wrong in faults.items():
            if cells := int(np.count_nonzero(wrong)):
                values[wrong] = np.nan
                if index not in self._reported:
                    where = f"{cells} of the cells at {format_time(self.times[index])}"
                    self.rejections.add(where, reason, count=cells)
        self._reported.add(index)
        return values


class SingleScan(RadarScans):
    """A file of one scan, which `load` reads when it is asked for."""

    def __init__(
        self,
        format: str,
        grid: Grid,
        measure: Measure,
        settings: RadarSection,
        *,
        load: Callable[[], Floats],
        time: Time,
        period_s: int = 0,
        has_both_ends: bool | None = None,
    ) -> None:
        super().__init__(format, grid, measure, settings)
        self._load = load
        period_s = max(period_s, 0)
        has_both_ends = period_s > 0 if has_both_ends is None else has_both_ends
        self._set_times(np.array([time]), np.array([period_s]), has_both_ends=has_both_ends)

    def _values(self, index: int) -> Floats:
        with damage_reported(self._format):
            return self._load()

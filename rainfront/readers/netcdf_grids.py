"""Gridded rain in CF NetCDF."""

from typing import cast, get_args

import numpy as np
from netCDF4 import Variable

from rainfront.errors import InputError
from rainfront.frames import MAX_RATE_MM_H, ObservedBy
from rainfront.observations import Rejections, Scan
from rainfront.readers.netcdf import text_attribute
from rainfront.readers.netcdf_axes import read_grid
from rainfront.readers.netcdf_rain import RainArray, rain_unit
from rainfront.readers.netcdf_times import most_common, read_time_axis
from rainfront.readers.plausible import quoted
from rainfront.readers.sources import GridSource
from rainfront.times import HOUR_S, format_time


class NetcdfGrids(GridSource):
    def __init__(self, rain: Variable) -> None:
        self._is_rate = rain_unit(rain).is_rate
        self.grid, dimensions = read_grid(rain)
        self._axis = read_time_axis(rain, is_rate=self._is_rate)
        self._rain = RainArray(rain, self._axis.dimension, dimensions)
        self.times = self._axis.ends
        self.period_s = most_common(self._axis.periods_s) or None
        if not (self._is_rate or self.period_s):
            raise InputError("an amount of rain with no period; add time bounds, or give a rate")
        observed_by = text_attribute(rain.group(), "observed_by").lower() or "radar"
        if observed_by not in get_args(ObservedBy):
            raise InputError(f"observed_by is {quoted(observed_by)}, not gauges, radar or both")
        self.observed_by = cast(ObservedBy, observed_by)
        self.rejections = Rejections()
        self._reported: set[int] = set()

    def read(self, index: int) -> Scan:
        time, period_s = int(self.times[index]), int(self._axis.periods_s[index])
        in_file = self._axis.indices[index]
        rates_mm_h = self._rain.read(in_file, in_file + 1)[0]
        if not self._is_rate:
            with np.errstate(over="ignore"):
                rates_mm_h *= HOUR_S / period_s
        for wrong, reason in (
            (rates_mm_h < 0, "negative rain"),
            (rates_mm_h > MAX_RATE_MM_H, f"impossible rain (over {MAX_RATE_MM_H:g} mm/h)"),
        ):
            if cells := int(np.count_nonzero(wrong)):
                rates_mm_h[wrong] = np.nan
                if time not in self._reported:
                    where = f"{cells} of the cells at {format_time(time)}"
                    self.rejections.add(where, reason, count=cells)
        self._reported.add(time)
        return Scan(self.grid, time, period_s or None, rates_mm_h, self.observed_by)

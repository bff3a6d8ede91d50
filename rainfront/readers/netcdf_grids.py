"""Gridded rain or reflectivity in CF NetCDF."""

from typing import Any, cast, get_args

from netCDF4 import Dataset, Variable

from rainfront.arrays import Floats
from rainfront.errors import InputError
from rainfront.frames import ObservedBy
from rainfront.readers.netcdf import check_size, text_attribute
from rainfront.readers.netcdf_axes import read_grid
from rainfront.readers.netcdf_rain import MAX_VALUES_PER_BYTE, RainArray, find_rain
from rainfront.readers.netcdf_times import read_time_axis
from rainfront.readers.plausible import quoted
from rainfront.readers.radar.measures import best_reflectivity, find_measure, is_dbz
from rainfront.readers.radar.scans import RadarScans
from rainfront.readers.radar_settings import RadarSource


def find_rain_or_reflectivity(dataset: Dataset, file_bytes: int) -> Variable:
    try:
        return find_rain(dataset, file_bytes)
    except InputError as error:
        name = best_reflectivity(
            name
            for name, variable in dataset.variables.items()
            if variable.ndim > 1 and variable.size and is_dbz(text_attribute(variable, "units"))
        )
        if not (name and str(error).startswith("no rain variable")):
            raise
    check_size(dataset.variables[name], MAX_VALUES_PER_BYTE * file_bytes)
    return dataset.variables[name]


class NetcdfGrids(RadarScans):
    def __init__(self, rain: Variable, settings: RadarSource) -> None:
        measure = find_measure(rain.name, text_attribute(rain, "units"), settings)
        grid, dimensions = read_grid(rain, settings.crs)
        super().__init__("CF NetCDF", grid, measure, settings)
        self._axis = read_time_axis(rain, is_rate=measure.kind != "depth")
        self._rain = RainArray(cast(Variable, _Unconverted(rain)), self._axis.dimension, dimensions)
        has_both_ends = bool(self._axis.periods_s.all()) and _states_periods(rain.group())
        self._set_times(self._axis.ends, self._axis.periods_s, has_both_ends=has_both_ends)
        observed_by = text_attribute(rain.group(), "observed_by").lower() or "radar"
        if observed_by not in get_args(ObservedBy):
            raise InputError(f"observed_by is {quoted(observed_by)}, not gauges, radar or both")
        self.observed_by = cast(ObservedBy, observed_by)

    def _values(self, index: int) -> Floats:
        in_file = self._axis.indices[index]
        return self._rain.read(in_file, in_file + 1)[0]


def _states_periods(dataset: Dataset) -> bool:
    return any(
        name == "start_time"
        or text_attribute(variable, "validity_stop")
        or (text_attribute(variable, "bounds") and " since " in text_attribute(variable, "units"))
        for name, variable in dataset.variables.items()
    )


class _Unconverted:
    """A variable that claims to be in mm, so that `RainArray` gives its values as they are."""

    def __init__(self, variable: Variable) -> None:
        self._variable = variable

    def ncattrs(self) -> list[str]:
        return [*self._variable.ncattrs(), "units"]

    def getncattr(self, name: str) -> Any:
        return "mm" if name == "units" else self._variable.getncattr(name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._variable, name)

    def __getitem__(self, index: Any) -> Any:
        return self._variable[index]

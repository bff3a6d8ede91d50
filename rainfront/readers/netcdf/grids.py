"""Gridded rain or reflectivity in CF NetCDF."""

from dataclasses import replace
from typing import cast, get_args

from netCDF4 import Dataset, Variable

from rainfront.arrays import Floats
from rainfront.errors import InputError, quoted
from rainfront.frames import ObservedBy
from rainfront.observations import Scan
from rainfront.readers.netcdf.access import read_numbers, text_attribute
from rainfront.readers.netcdf.axes import read_grid
from rainfront.readers.netcdf.rain import RainArray
from rainfront.readers.netcdf.times import MAX_TIMES, TimeAxis, read_time_axis
from rainfront.readers.plausible import MAX_NAME_LENGTH
from rainfront.readers.radar.measures import find_measure
from rainfront.readers.radar.scans import RadarScans
from rainfront.readers.radar.section import RadarSection


class NetcdfGrids(RadarScans):
    def __init__(self, rain: Variable, settings: RadarSection) -> None:
        measure = find_measure(rain.name, text_attribute(rain, "units"), settings)
        grid, dimensions = read_grid(rain, settings.crs)
        super().__init__("CF NetCDF", grid, measure, settings)
        self._axis = axis = read_time_axis(rain, is_rate=measure.kind != "depth")
        self._rain = RainArray(rain, axis.dimension, dimensions)
        self._set_times(axis.ends, axis.periods_s, has_both_ends=axis.has_both_ends)
        dataset = rain.group()
        self.observed_by, self._radar_id = _observed_by(dataset), _radar_id(dataset)
        self._observers = _observers(dataset, axis)
        # Such a file has been through a reader once, and has lost its speckle there.
        self._is_half_cleaned = text_attribute(dataset, "rainfront_needs_cleaning") == "true"
        self._cleans &= not self._is_half_cleaned

    def read(self, index: int) -> Scan:
        scan = super().read(index)
        has_clutter = self._is_half_cleaned and self._settings.clean is not False
        return replace(
            scan,
            observed_by=self._observers[index] if self._observers else scan.observed_by,
            source=self._radar_id or scan.source,
            needs_cleaning=scan.needs_cleaning or has_clutter,
        )

    def _values(self, index: int) -> Floats:
        in_file = self._axis.indices[index]
        return self._rain.read(in_file, in_file + 1)[0]


def _observed_by(dataset: Dataset) -> ObservedBy:
    observed_by = text_attribute(dataset, "observed_by").lower() or "radar"
    if observed_by not in get_args(ObservedBy):
        raise InputError(f"observed_by is {quoted(observed_by)}, not gauges, radar or both")
    return cast(ObservedBy, observed_by)


def _observers(dataset: Dataset, axis: TimeAxis) -> list[ObservedBy]:
    """What observed each scan, where the file says so along its time axis."""
    variable = dataset.variables.get("observed_by")
    if variable is None or variable.dimensions != (axis.dimension,):
        return []
    kinds = dict(enumerate(get_args(ObservedBy)))
    codes = read_numbers(variable, MAX_TIMES)[axis.indices].tolist()
    if not kinds.keys() >= set(codes):
        raise InputError("the variable observed_by must be 0 (gauges), 1 (radar) or 2 (both)")
    return [kinds[code] for code in codes]


def _radar_id(dataset: Dataset) -> str:
    """It becomes a key in the database, and is served."""
    name = text_attribute(dataset, "rainfront_source")
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(
            f"rainfront_source must be printable text of at most {MAX_NAME_LENGTH} characters"
        )
    return name

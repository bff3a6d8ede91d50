"""The grid of a NetCDF variable, from its axes and its CF grid mapping."""

import json
import re
from functools import lru_cache
from typing import Any

import numpy as np
from netCDF4 import Variable
from pyproj import CRS
from pyproj.exceptions import CRSError

from rainfront.errors import InputError, quoted
from rainfront.grid import WGS84, Grid
from rainfront.readers.checks import MAX_AXIS_CELLS, check_shape, checked_grid
from rainfront.readers.netcdf.access import attributes, read_numbers, text_attribute
from rainfront.readers.section_hint import needs_radar_setting
from rainfront.readers.units import length_m

_AXIS_NAMES = {
    "x": {"x", "xc", "rlon", "easting", "projection_x_coordinate", "grid_longitude"},
    "y": {"y", "yc", "rlat", "northing", "projection_y_coordinate", "grid_latitude"},
}
_DEGREES = {
    "x": re.compile(r"lon|longitude|degrees?_?(e|east)"),
    "y": re.compile(r"lat|latitude|degrees?_?(n|north)"),
}
_CRS_TEXTS = ("crs_wkt", "spatial_ref", "epsg_code")
_PROJ_TEXTS = ("proj4", "proj4_params", "proj4text", "proj4string")
_IRREGULAR_CELLS = 0.02
_EQUATOR_KM = 40_075
_CELL_SIZES_M = (30, 30_000)


def read_grid(rain: Variable, default_crs: str | None) -> tuple[Grid, tuple[str, str]]:
    """The grid, and the dimensions of its rows and columns."""
    x, y = _find_axis(rain, "x"), _find_axis(rain, "y")
    check_shape((y.size, x.size))
    crs, crs_unit_m = _read_crs(rain, x, default_crs)
    x_first, dx = _first_and_step(x, crs_unit_m)
    y_first, dy = _first_and_step(y, crs_unit_m)
    grid = checked_grid(
        crs=crs, x_first=x_first, y_first=y_first, dx=dx, dy=dy, columns=x.size, rows=y.size
    )
    return grid, (y.dimensions[0], x.dimensions[0])


def _labels(variable: Variable) -> set[str]:
    stated = (text_attribute(variable, name) for name in ("standard_name", "axis", "units"))
    return {label.lower() for label in (variable.name, *stated)}


def is_lon_or_lat(variable: Variable, axis: str) -> bool:
    """Whether it is the longitude (`axis` x) or the latitude (y)."""
    return any(map(_DEGREES[axis].fullmatch, _labels(variable)))


def _find_axis(rain: Variable, axis: str) -> Variable:
    candidates = [
        variable
        for variable in rain.group().variables.values()
        if variable.ndim == 1
        and variable.dimensions[0] in rain.dimensions
        and (_labels(variable) & _AXIS_NAMES[axis] or is_lon_or_lat(variable, axis))
    ]
    if not candidates:
        raise InputError(
            f"no regular grid: {quoted(rain.name)} needs one-dimensional x and y, or lon and lat"
        )
    return max(candidates, key=lambda variable: variable.name == variable.dimensions[0])


def _read_crs(rain: Variable, x: Variable, default_crs: str | None) -> tuple[str, float | None]:
    """The CRS, and its unit in metres if it is projected."""
    axis_unit_m = length_m(text_attribute(x, "units"))
    in_degrees = is_lon_or_lat(x, "x") and not axis_unit_m
    mapping = _find_mapping(rain)
    if not mapping and in_degrees:
        return WGS84, None
    if not mapping and not default_crs:
        raise needs_radar_setting(
            f"no CRS: {quoted(rain.name)} has x and y axes but no grid_mapping", "crs"
        )
    mapping = mapping or {"crs_wkt": default_crs}
    # CF gives these in the unit of the axes. Many files with axes in km give them in metres.
    origin = [name for name in ("false_easting", "false_northing") if name in mapping]
    if all(abs(float(mapping[name])) * (axis_unit_m or 1) < _EQUATOR_KM * 1000 for name in origin):
        mapping |= {name: float(mapping[name]) * (axis_unit_m or 1) for name in origin}
    crs, unit_m = _parse_mapping(json.dumps(mapping, default=lambda value: value.tolist()))
    if unit_m and in_degrees:  # the mapping tells where the data came from, not where they are
        return WGS84, None
    if not unit_m and axis_unit_m:
        raise InputError("no CRS for projected axes: the grid_mapping is one for degrees")
    return crs, unit_m


def _find_mapping(rain: Variable) -> dict[str, Any]:
    variables = rain.group().variables
    name = text_attribute(rain, "grid_mapping").partition(":")[0]  # may read "crs: x y"
    if name in variables:
        return attributes(variables[name])
    mappings = [
        attributes(variable)
        for variable in variables.values()
        if {"grid_mapping_name", "crs_wkt"} & set(variable.ncattrs())
    ]
    return mappings[0] if len(mappings) == 1 else {}


@lru_cache(maxsize=64)  # pyproj takes up to half a second
def _parse_mapping(mapping_json: str) -> tuple[str, float | None]:
    mapping = json.loads(mapping_json)
    if mapping == {"grid_mapping_name": "latitude_longitude"}:
        return WGS84, None
    names = _CRS_TEXTS if "grid_mapping_name" in mapping else _CRS_TEXTS + _PROJ_TEXTS
    text = next((mapping[name] for name in names if mapping.get(name)), None)
    try:
        crs = CRS.from_user_input(text) if text else CRS.from_cf(mapping)
        code = crs.to_json_dict().get("id", {})
        stated = f"EPSG:{code['code']}" if code.get("authority") == "EPSG" else None
        is_as_stated = stated and crs.equals(stated, ignore_axis_order=True)
    except (CRSError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"no usable CRS in the grid_mapping: {quoted(error)}") from None
    unit_m = crs.axis_info[0].unit_conversion_factor if crs.is_projected else None
    return stated if stated and is_as_stated else crs.to_wkt(), unit_m


def _first_and_step(axis: Variable, crs_unit_m: float | None) -> tuple[float, float]:
    values = read_numbers(axis, MAX_AXIS_CELLS)
    if not np.isfinite(values).all():
        raise InputError(f"irregular grid: the axis {quoted(axis.name)} has missing values")
    rounding = 0.0
    if axis.dtype == np.float32:  # the decimals that were meant: 0.1, not 0.10000000149
        rounding = 2 * float(np.spacing(np.float32(np.abs(values).max())))
        values[[0, -1]] = [float(str(np.float32(end))) for end in values[[0, -1]]]
    if not crs_unit_m:
        values = np.unwrap(values, period=360)
    step = (values[-1] - values[0]) / (len(values) - 1) if len(values) > 1 else _width(axis)
    errors = values - (values[0] + step * np.arange(len(values)))
    if not step or np.abs(errors).max() > _IRREGULAR_CELLS * abs(step) + rounding:
        raise InputError(f"irregular grid: the axis {quoted(axis.name)} is not evenly spaced")
    scale = _unit_m(axis, step, crs_unit_m) / crs_unit_m if crs_unit_m else 1
    return float(f"{values[0] * scale:.14g}"), float(f"{step * scale:.12g}")


def _width(axis: Variable) -> float:
    bounds = axis.group().variables.get(text_attribute(axis, "bounds"))
    if bounds is None:
        raise InputError(
            f"the axis {quoted(axis.name)} has one cell and no bounds to give its size"
        )
    return float(np.ptp(read_numbers(bounds, 2)))


def _unit_m(axis: Variable, step: float, crs_unit_m: float) -> float:
    """An axis that states no unit is in that of the CRS, if that gives cells a radar could have."""
    units = text_attribute(axis, "units")
    if not units:
        if _CELL_SIZES_M[0] <= (cell_m := abs(step) * crs_unit_m) <= _CELL_SIZES_M[1]:
            return crs_unit_m
        raise InputError(
            f"unknown unit on the axis {quoted(axis.name)}: that of the CRS gives cells of "
            f'{cell_m:g} m; give x and y a units attribute, such as "km"'
        )
    if not (unit_m := length_m(units)):
        raise InputError(
            f"unknown unit {quoted(units)} on the axis {quoted(axis.name)}; expected m or km"
        )
    return unit_m

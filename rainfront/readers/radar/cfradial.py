"""CfRadial volumes, of version 1 or 2."""

import math
from functools import partial

import numpy as np
import xarray as xr
from netCDF4 import Dataset
from xradar.io import open_cfradial1_datatree, open_cfradial2_datatree

from rainfront.errors import InputError, TooLargeError
from rainfront.readers.checks import check_shape
from rainfront.readers.netcdf.access import check_size, open_netcdf
from rainfront.readers.radar.measures import DBZ, Measure, best_reflectivity, is_dbz
from rainfront.readers.radar.polar import MAX_SWEEP_GATES, Cut, Sweep, Volume
from rainfront.readers.radar.recognition import RadarFile

MAX_SWEEPS = 100

_MAX_FIELD_VALUES = 100_000_000
_MAX_AXIS_VALUES = 1_000_000
_ROUND_THE_HORIZON = ("azimuth_surveillance", "sector", "manual_ppi", "ppi")


def read(file: RadarFile) -> Volume:
    with open_netcdf(file.path) as dataset:
        _check_sizes(dataset)
        is_version_1 = "sweep_start_ray_index" in dataset.variables
    open_tree = open_cfradial1_datatree if is_version_1 else open_cfradial2_datatree
    tree = file.closing.enter_context(open_tree(file.path.absolute()))
    sweeps = [node.to_dataset() for name, node in tree.children.items() if "sweep_" in name]
    cuts = [
        Cut(float(sweep["sweep_fixed_angle"]), partial(_sweep, sweep[name]))
        for sweep in sweeps
        if str(sweep["sweep_mode"].values.astype(str)).strip() in _ROUND_THE_HORIZON
        and (name := _reflectivity_name(sweep))
    ]
    start = min(np.nanmin(sweep["time"].values) for sweep in sweeps)
    time = int((start + np.timedelta64(500, "ms")).astype("M8[s]").astype(np.int64))
    site = None
    if {"longitude", "latitude"} <= set(tree.variables):
        site = float(tree["longitude"].median()), float(tree["latitude"].median())
    return Volume("CfRadial", cuts, file.settings, time=time, site=site)


def _check_sizes(dataset: Dataset) -> None:
    """xradar reads the axes of every sweep as it opens a file."""
    if max(len(dataset.dimensions.get("sweep", ())), len(dataset.groups)) > MAX_SWEEPS:
        raise TooLargeError(f"the volume is past the limit of {MAX_SWEEPS} sweeps")
    for group in dataset, *dataset.groups.values():
        for variable in group.variables.values():
            is_field = variable.ndim > 1 or "n_points" in variable.dimensions
            if isinstance(variable.datatype, np.dtype) or math.prod(variable.shape) > MAX_SWEEPS:
                check_size(variable, _MAX_FIELD_VALUES if is_field else _MAX_AXIS_VALUES)


def _reflectivity_name(sweep: xr.Dataset) -> str | None:
    return best_reflectivity(
        str(name)
        for name, field in sweep.data_vars.items()
        if field.ndim == 2 and is_dbz(str(field.attrs.get("units")))
    )


def _sweep(field: xr.DataArray) -> Sweep:
    check_shape(field.shape, MAX_SWEEP_GATES)
    values = field.transpose(..., "range").to_numpy().astype(np.float32)
    if "_Undetect" in field.attrs:
        gain, offset = field.encoding.get("scale_factor", 1), field.encoding.get("add_offset", 0)
        values[np.isclose(values, field.attrs["_Undetect"] * gain + offset)] = -np.inf
    else:  # there is one fill value, and it marks every gate that is below the noise
        values[np.isnan(values)] = -np.inf
    ranges_m = field["range"].to_numpy().astype(float)
    gate_m = (ranges_m[-1] - ranges_m[0]) / (len(ranges_m) - 1)
    if np.abs(np.diff(ranges_m) - gate_m).max() > 0.02 * abs(gate_m):
        raise InputError("the sweep's gates are not evenly spaced")
    measure = Measure(str(field.name), DBZ)
    return Sweep(measure, values, field["azimuth"].to_numpy().astype(float), ranges_m[0], gate_m)

"""ODIM HDF5: composites and polar volumes."""

from functools import partial
from typing import Any, NamedTuple

import h5py
import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from rainfront.arrays import Floats
from rainfront.errors import InputError, quoted
from rainfront.grid import Grid
from rainfront.readers.checks import grid_from_corner
from rainfront.readers.radar.hdf5_access import attributes, image, in_metres, numbered
from rainfront.readers.radar.measures import DBZ, Coding, Measure, find_measure
from rainfront.readers.radar.polar import MAX_SWEEP_GATES, Cut, Sweep, Volume
from rainfront.readers.radar.scans import SingleScan
from rainfront.readers.radar.section import RadarSection
from rainfront.readers.section_hint import needs_radar_setting
from rainfront.times import Time, parse_time

# The best first: a producer's own rain, then corrected reflectivity, then uncorrected.
_UNITS = {"RATE": "mm/h", "ACRR": "mm"} | dict.fromkeys(("DBZH", "DBZ", "DBZV", "TH", "TV"), DBZ)


class _Layer(NamedTuple):
    """One array, with its attributes and those that it inherits."""

    group: h5py.Group
    what: dict[str, Any]
    where: dict[str, Any]
    how: dict[str, Any]

    @property
    def quantity(self) -> str:
        return str(self.what.get("quantity", ""))

    @property
    def coding(self) -> Coding:
        stated = (self.what.get(name) for name in ("gain", "offset", "nodata", "undetect"))
        return Coding(*(None if value is None else float(value) for value in stated))

    def measure(self, settings: RadarSection) -> Measure:
        return find_measure(self.quantity, _UNITS.get(self.quantity), settings)

    def time(self, prefix: str = "") -> Time | None:
        date, time = (self.what.get(prefix + part) for part in ("date", "time"))
        return parse_time(f"{date}T{time}") if date and time else None


def read_odim(file: h5py.File, settings: RadarSection) -> SingleScan:
    layers = _rain_layers(file, settings)
    time = layers[0].time() or layers[0].time("start")
    if time is None:
        raise InputError("no time: the file lacks what/date and what/time")
    kind = layers[0].what.get("object")
    if kind in ("PVOL", "SCAN"):
        return _volume(layers, time, settings)
    if kind not in ("COMP", "IMAGE"):
        raise InputError(f"the ODIM object {quoted(kind)} is not COMP, IMAGE, PVOL or SCAN")
    return _composite(layers[0], time, settings)


def _rain_layers(file: h5py.File, settings: RadarSection) -> list[_Layer]:
    """The best quantity first; else in the file's order."""
    layers = []
    for dataset in numbered(file, "dataset"):
        for data in numbered(dataset, "data"):
            inherited = (
                attributes(file, name) | attributes(dataset, name) | attributes(data, name)
                for name in ("what", "where", "how")
            )
            layers.append(_Layer(data, *inherited))
    usable = [layer for quantity in _UNITS for layer in layers if layer.quantity == quantity]
    if not usable and len(layers) == 1 and (settings.unit or not layers[0].quantity):
        return layers
    if not usable:
        held = ", ".join(sorted({layer.quantity for layer in layers}))
        raise InputError(
            f"no rain or reflectivity: it holds {quoted(held)}, not RATE, ACRR or DBZH"
        )
    return usable


def _composite(layer: _Layer, time: Time, settings: RadarSection) -> SingleScan:
    if str(layer.how.get("simulated")).lower() == "true":
        raise InputError("this is a forecast (it is marked as simulated), not observed rain")
    array, measure, coding = image(layer.group, "data"), layer.measure(settings), layer.coding
    if coding.nodata is not None and coding.nodata == coding.undetect:
        if settings.nodata is None and settings.undetect is None:
            fault = f"{coding.nodata:g} stands both for no data and for no echo"
            raise needs_radar_setting(fault, "either nodata or undetect to it")
        coding = Coding(coding.gain, coding.offset)
    # With a rate or reflectivity, the two ends are those of the antennas' sweeps.
    start, end, period_s = layer.time("start"), layer.time("end"), 0
    if measure.kind == "depth" and start is not None and end is not None and end > start:
        time, period_s = end, end - start
    return SingleScan(
        "ODIM HDF5 composite",
        _grid(layer.where, array.shape, settings),
        measure,
        settings,
        load=lambda: coding.completed(settings).decode(array[()], measure),
        time=time,
        period_s=period_s,
    )


def _grid(where: dict[str, Any], shape: tuple[int, int], settings: RadarSection) -> Grid:
    crs = in_metres(where.get("projdef") or settings.crs or "")
    try:
        projection = CRS.from_user_input(crs)
    except CRSError:
        raise needs_radar_setting(
            f"no usable CRS in where/projdef ({quoted(crs)})", "crs"
        ) from None
    # The corners are on the projection's own datum, unless it says how that relates to WGS 84.
    degrees = "EPSG:4326" if projection.is_bound else projection.geodetic_crs
    project = Transformer.from_crs(degrees, projection, always_xy=True).transform
    (left, bottom), (right, top) = (
        project(where[f"{corner}_lon"], where[f"{corner}_lat"]) for corner in ("LL", "UR")
    )
    dx = _cell_size(where.get("xscale", 0), (right - left) / shape[1])
    dy = _cell_size(where.get("yscale", 0), (top - bottom) / shape[0])
    return grid_from_corner(crs, (round(left, 6), round(top, 6)), (dx, -dy), shape)


def _cell_size(stated: float, between_corners: float) -> float:
    """The stated size is the exact one, though some give it in km. Corners may be a cell off."""
    sizes = (size for size in (stated, 1000 * stated) if abs(size / between_corners - 1) < 0.02)
    return next(sizes, between_corners)


def _volume(layers: list[_Layer], time: Time, settings: RadarSection) -> Volume:
    cuts = [
        Cut(float(layer.where["elangle"]), partial(_sweep, layer, settings))
        for layer in layers
        if layer.quantity != "ACRR" and "elangle" in layer.where
    ]
    where = layers[0].where
    site = (where["lon"], where["lat"]) if {"lon", "lat"} <= set(where) else None
    return Volume("ODIM HDF5 volume", cuts, settings, time=time, site=site)


def _sweep(layer: _Layer, settings: RadarSection) -> Sweep:
    array, measure = image(layer.group, "data", MAX_SWEEP_GATES), layer.measure(settings)
    coding = layer.coding
    if coding.nodata == coding.undetect:  # every gate of a sweep was looked at
        coding = Coding(coding.gain, coding.offset, None, coding.undetect)
    values = coding.completed(settings).decode(array[()], measure)
    gate_m, start = float(layer.where["rscale"]), float(layer.where.get("rstart", 0))
    in_m = "2.4" <= str(layer.what.get("version", "")).removeprefix("H5rad ") < "3"  # km before
    first_gate_m = start * (1 if in_m else 1000) + gate_m / 2
    return Sweep(measure, values, _azimuths_deg(layer.how, len(values)), first_gate_m, gate_m)


def _azimuths_deg(how: dict[str, Any], rays: int) -> Floats:
    starts, stops = (np.asarray(how.get(name, ())) for name in ("startazA", "stopazA"))
    if starts.shape == stops.shape == (rays,):
        return starts + ((stops - starts + 180) % 360 - 180) / 2
    return float(how.get("astart", 0)) + (np.arange(rays) + 0.5) * 360 / rays

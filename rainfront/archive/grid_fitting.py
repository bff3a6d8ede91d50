"""Grids that suit a gauge network, or cover another grid's area with other cells."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from pydantic import ValidationError

from rainfront.arrays import Floats, Mask
from rainfront.earth import KM_PER_DEGREE, earth_centred_km
from rainfront.errors import InputError, quoted
from rainfront.grid import WGS84, Grid
from rainfront.observations import Station
from rainfront.section import describe_invalid

_CELL_SIZES_DEG = np.array([0.01, 0.02, 0.025, 0.05, 0.1, 0.125, 0.25, 0.5, 1])
_CELLS_ACROSS = (16, 500)
_WIDEST_SPACING_KM = 14  # a sparser network gets no larger cells, since showers are no larger
_LONE_SPACING_KM = 5.0
_REACH_KM = (10, 100)
_MAX_REACH_KM = 200
_OUTLIER_KM = 200
_MOST_GROWTH = 4  # the cells of a mosaic, over those of its parts


class Resolution(NamedTuple):
    size: float
    unit: str  # "deg" or "km"

    def degrees(self, lat: float) -> tuple[float, float]:
        """The (height, width) of a cell at that latitude."""
        if self.unit == "deg":
            return self.size, self.size
        height = self.size / KM_PER_DEGREE
        return float(f"{height:.4g}"), float(f"{height / _shrinkage(lat):.4g}")


def parse_resolution(text: str) -> Resolution:
    """Read a cell size.

    >>> parse_resolution("2km")
    Resolution(size=2.0, unit='km')
    """
    match = re.fullmatch(r"(\d{0,4}\.?\d{1,9}) ?(deg|km)", text.strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"{quoted(text)} is not a resolution such as 0.05deg or 2km")
    return Resolution(float(match[1]), match[2])


def with_resolution(grid: Grid, resolution: Resolution) -> Grid:
    """A grid over the same area. Kilometres keep a projection; degrees give lon/lat cells."""
    if resolution.unit == "km" and not grid.is_geographic:
        size = 1000 * resolution.size / grid.projection.axis_info[0].unit_conversion_factor
        return _resized(grid, size, size)
    if grid.is_geographic:
        return _resized(grid, *resolution.degrees(float(grid.y.mean())))
    west, south, east, north = grid.bbox()
    return _lon_lat_grid(west, south, east + 360 * (east < west), north, resolution)


def covering(grid: Grid, other: Grid) -> Grid | None:
    """`grid` with more of its cells, so as to hold `other`; None if that takes too many."""
    lattice = np.linspace(0, 1, 33)
    edges = other.lon_lat(other.rows * lattice[:, None] - 0.5, other.columns * lattice - 0.5)
    indices = np.reshape(grid.row_column(*edges), (2, -1))
    if not np.isfinite(indices).all():
        return None
    first = np.minimum(np.floor(indices.min(axis=1) + 0.51), 0)
    last = np.maximum(np.ceil(indices.max(axis=1) - 0.51), np.subtract(grid.shape, 1))
    rows, columns = map(int, last - first + 1)
    if rows * columns > _MOST_GROWTH * (math.prod(grid.shape) + math.prod(other.shape)):
        return None
    y_first, x_first = map(float, (grid.y_first, grid.x_first) + first * (grid.dy, grid.dx))
    try:
        return _grid(grid.crs, x_first, y_first, grid.dx, grid.dy, columns, rows)
    except InputError:  # past a pole, or the limit of cells
        return None


def fit_network(
    stations: tuple[Station, ...],
    warn: Callable[[str], None],
    *,
    resolution: Resolution | None = None,
    grid: Grid | None = None,
) -> tuple[Grid, float]:
    """A lon/lat grid around the stations, unless `grid` is given, and a reach in km to suit it."""
    lon, lat = np.array([(station.lon, station.lat) for station in stations]).T
    far = _outliers(earth_centred_km(lon, lat))
    spacings_km = _spacings_km(lon[~far], lat[~far])
    spacing_km = float(np.median(spacings_km))
    reach_km = np.clip(max(3 * spacing_km, 1.5 * float(np.quantile(spacings_km, 0.9))), *_REACH_KM)
    if grid is None:
        grid = _grid_around(lon[~far], lat[~far], spacing_km, reach_km / 2, resolution)
        if far.any():
            names = ", ".join(stations[number].name for number in np.flatnonzero(far)[:5])
            warn(f"the grid leaves out {far.sum()} station(s) far from all others: {names}")
    return grid, min(math.ceil(max(reach_km, *grid.cell_km)), _MAX_REACH_KM)


def _outliers(points_km: Floats) -> Mask:
    distances_km = np.linalg.norm(points_km - np.median(points_km, axis=0), axis=1)
    return distances_km > max(_OUTLIER_KM, 4 * np.quantile(distances_km, 0.9, method="lower"))


def _spacings_km(lon: Floats, lat: Floats) -> Floats:
    """From each site to the next. Gauges that stand side by side are one site."""
    sites = np.unique(earth_centred_km(lon.round(2), lat.round(2)), axis=0)
    if len(sites) == 1:
        return np.array([_LONE_SPACING_KM])
    return scipy.spatial.KDTree(sites).query(sites, k=2)[0][:, 1]


def _grid_around(
    lon: Floats, lat: Floats, spacing_km: float, margin_km: float, resolution: Resolution | None
) -> Grid:
    lon = _unbroken(lon)
    margin = margin_km / KM_PER_DEGREE
    south, north = lat.min() - margin, lat.max() + margin
    lon_margin = margin / _shrinkage((south + north) / 2)
    west, east = lon.min() - lon_margin, lon.max() + lon_margin
    if resolution is None:
        extent = max(east - west, north - south)
        wanted = min(spacing_km, _WIDEST_SPACING_KM) / KM_PER_DEGREE
        wanted = np.clip(wanted, extent / _CELLS_ACROSS[1], extent / _CELLS_ACROSS[0])
        nearest = np.abs(np.log(_CELL_SIZES_DEG / wanted)).argmin()
        resolution = Resolution(float(_CELL_SIZES_DEG[nearest]), "deg")
    return _lon_lat_grid(west, south, east, north, resolution)


def _unbroken(lon: Floats) -> Floats:
    """Longitudes from -180 or from 0, whichever keeps the network in one piece."""
    signed, positive = (lon + 180) % 360 - 180, lon % 360
    return positive if np.ptp(positive) < np.ptp(signed) - 1 else signed


def _shrinkage(lat: float) -> float:
    """The length of a degree of longitude, as a share of one of latitude."""
    return max(math.cos(math.radians(lat)), 0.05)


def _lon_lat_grid(
    west: float, south: float, east: float, north: float, resolution: Resolution
) -> Grid:
    """Cell centres lie on multiples of the cell size, so that similar inputs share their cells."""
    dy, dx = resolution.degrees((south + north) / 2)
    left, right = round(west / dx), round(east / dx)
    pole = math.floor(90 / dy - 0.5)
    bottom, top = (int(np.clip(round(lat / dy), -pole, pole)) for lat in (south, north))
    columns = min(right - left + 1, math.floor(360 / dx))
    return _grid(
        WGS84, round(left * dx, 9), round(bottom * dy, 9), dx, dy, columns, top - bottom + 1
    )


def _resized(grid: Grid, height: float, width: float) -> Grid:
    """Keeps the outer corner of the first cell, so that whole cells merge or split."""
    dx, dy = math.copysign(width, grid.dx), math.copysign(height, grid.dy)
    columns = math.ceil(grid.columns * grid.dx / dx - 1e-6)
    rows = math.ceil(grid.rows * grid.dy / dy - 1e-6)
    x_first, y_first = grid.x_first + (dx - grid.dx) / 2, grid.y_first + (dy - grid.dy) / 2
    return _grid(grid.crs, x_first, y_first, dx, dy, columns, rows)


def _grid(
    crs: str, x_first: float, y_first: float, dx: float, dy: float, columns: int, rows: int
) -> Grid:
    try:
        return Grid(
            crs=crs, x_first=x_first, y_first=y_first, dx=dx, dy=dy, columns=columns, rows=rows
        )
    except ValidationError as error:
        raise InputError(f"no grid at that resolution: {describe_invalid(error)}") from None

"""Gridded variables other than rain, such as terrain or temperature, from NetCDF and GeoTIFF."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rainfront.arrays import Floats
from rainfront.errors import InputError
from rainfront.grid import Grid
from rainfront.readers.checks import damage_reported
from rainfront.readers.netcdf.access import NETCDF_SIGNATURES, open_netcdf
from rainfront.readers.netcdf.axes import read_grid
from rainfront.readers.netcdf.times import read_time_axis
from rainfront.times import Time


class Layer(NamedTuple):
    time: Time | None  # None for a variable that does not change
    grid: Grid
    read: Callable[[], Floats]


def find_layers(path: Path, name: str) -> list[Layer]:
    """Those of a NetCDF variable of this name, or of a GeoTIFF that is named so; else none."""
    if path.suffix.lower() in (".tif", ".tiff"):
        return [_geotiff_layer(path)] if path.stem == name else []
    with path.open("rb") as file:
        if not file.peek(4).startswith(NETCDF_SIGNATURES):
            return []
    with open_netcdf(path) as dataset, damage_reported("NetCDF"):
        if (variable := dataset.variables.get(name)) is None:
            return []
        grid, axes = read_grid(variable, None)
        try:
            times = read_time_axis(variable, is_rate=True)
        except InputError:
            if variable.size > grid.rows * grid.columns:
                raise
            return [Layer(None, grid, partial(_read_netcdf, path, name, axes, None, 0))]
    read = partial(_read_netcdf, path, name, axes, times.dimension)
    places = zip(times.ends.tolist(), times.indices.tolist(), strict=True)
    return [Layer(time, grid, partial(read, index)) for time, index in places]


def _read_netcdf(path: Path, name: str, axes: tuple[str, str], time: str | None, at: int) -> Floats:
    """Of further dimensions, such as a height, the first level."""
    with open_netcdf(path) as dataset, damage_reported("NetCDF"):
        names = dataset[name].dimensions
        index = tuple(slice(None) if n in axes else at if n == time else 0 for n in names)
        values = np.ma.filled(np.ma.asarray(dataset[name][index], np.float32), np.nan)
    return values if names.index(axes[0]) < names.index(axes[1]) else values.T.copy()


def _geotiff_layer(path: Path) -> Layer:
    import rasterio

    from rainfront.readers.radar.geotiff import raster_grid

    def read() -> Floats:
        with damage_reported("GeoTIFF"), rasterio.open(path, driver="GTiff") as raster:
            stored = raster.read(1, masked=True, out_dtype=np.float32).filled(np.nan)
            return np.asarray(stored * raster.scales[0] + raster.offsets[0], np.float32)

    with damage_reported("GeoTIFF"), rasterio.open(path, driver="GTiff") as raster:
        return Layer(None, raster_grid(raster, None), read)

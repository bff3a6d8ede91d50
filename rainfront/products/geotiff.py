"""Maps as Cloud-Optimized GeoTIFF."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from pyproj import Transformer

from rainfront.arrays import Floats
from rainfront.earth import KM_PER_DEGREE
from rainfront.grid import Grid

_BLOCK_CELLS = 256
_OPTIONS = {"compress": "deflate", "level": 1, "blocksize": _BLOCK_CELLS}


@dataclass(frozen=True)
class Band:
    values: Floats
    description: str
    unit: str
    tags: Mapping[str, object]


def geotiff_bytes(grid: Grid, bands: Sequence[Band], tags: Mapping[str, object]) -> bytes:
    """Float32 with NaN for unknown, north up, and in the grid's CRS if a GeoTIFF can state it."""
    if _crs_survives(grid):
        return _write(grid, bands, tags)
    plain = _lon_lat_grid(grid)
    rows, columns, inside = grid.cells_at(*np.meshgrid(plain.x, plain.y))
    moved = [replace(b, values=np.where(inside, b.values[rows, columns], np.nan)) for b in bands]
    return _write(plain, moved, tags)


def _write(grid: Grid, bands: Sequence[Band], tags: Mapping[str, object]) -> bytes:
    import rasterio  # GDAL takes memory that most processes can do without
    from rasterio.enums import Resampling

    north_up = np.s_[:: -1 if grid.dy > 0 else 1, :: -1 if grid.dx < 0 else 1]
    width, height = abs(grid.dx), abs(grid.dy)
    left, top = grid.x.min() - width / 2, grid.y.max() + height / 2
    if grid.is_geographic and left >= 180:  # counted from 0 to 360
        left -= 360
    layout = {
        "width": grid.columns,
        "height": grid.rows,
        "count": len(bands),
        "crs": grid.projection.to_wkt(),
        "transform": rasterio.Affine(width, 0, left, 0, -height, top),
    }
    halvings = math.ceil(math.log2(max(grid.shape) / _BLOCK_CELLS))
    # What does not fit in the file must not go into a second one beside it.
    with rasterio.Env(GDAL_PAM_ENABLED="NO"), rasterio.MemoryFile() as file:
        with file.open(driver="COG", dtype="float32", nodata=np.nan, **layout, **_OPTIONS) as tiff:
            tiff.update_tags(**tags)
            tiff.descriptions = [band.description for band in bands]
            tiff.units = [band.unit for band in bands]
            for number, band in enumerate(bands, 1):
                tiff.write(band.values[north_up], number)
                tiff.update_tags(number, **band.tags)
            # Left to the driver, they go by way of a compressed temporary file. They hold the
            # values of real cells, since a mean would pass over the unknown ones.
            tiff.build_overviews([2**n for n in range(1, halvings + 1)], Resampling.nearest)
        return file.read()


@lru_cache(maxsize=64)
def _crs_survives(grid: Grid) -> bool:
    """GDAL silently drops a CRS that GeoTIFF has no keys for, such as a rotated pole."""
    import rasterio

    trial = _write(grid.crop(slice(1), slice(1)), [Band(np.zeros((1, 1)), "", "", {})], {})
    with rasterio.MemoryFile(trial) as file, file.open() as tiff:
        read_back = tiff.crs
    if not read_back:
        return False
    to_grid = Transformer.from_crs(read_back.to_wkt(), grid.projection, always_xy=True)
    row, column = grid.row_column(*to_grid.transform(grid.x_first, grid.y_first), grid.crs)
    return bool(np.hypot(row, column) < 0.05)


def _lon_lat_grid(grid: Grid) -> Grid:
    """Over the same area, and fine enough to sample every cell."""
    west, south, east, north = grid.bbox()
    dy = min(grid.cell_km) / math.sqrt(2) / KM_PER_DEGREE
    dx = dy / math.cos(math.radians((south + north) / 2))
    columns, rows = math.ceil(((east - west) % 360 or 360) / dx), round((north - south) / dy)
    first = {"x_first": west + dx / 2, "y_first": north - dy / 2}
    return Grid(**first, dx=dx, dy=-dy, columns=columns, rows=rows)

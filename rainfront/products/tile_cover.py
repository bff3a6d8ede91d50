"""Which cells of a grid lie under each pixel of a Web Mercator tile."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from rainfront.arrays import Floats, Integers, Mask
from rainfront.grid import Grid

TILE_PIXELS = 256

_CENTRES = np.arange(TILE_PIXELS) + 0.5
# Projecting every pixel takes ten times as long as the rest of a tile, so most are interpolated.
_KNOT_PIXELS = 8
_KNOTS = np.arange(-_KNOT_PIXELS / 2, TILE_PIXELS + _KNOT_PIXELS, _KNOT_PIXELS)
_MAX_ERROR_PIXELS = 0.05
_POOLS_PER_PIXEL = 8
# An edge may bulge past the bounding box, which is found from samples of it.
_BBOX_MARGIN = 0.02


class Tile(NamedTuple):
    """In the XYZ scheme: `x` counts eastward from 180 W, and `y` southward."""

    zoom: int
    x: int
    y: int

    def lon(self, pixels: Floats) -> Floats:
        return 360 * (self.x + pixels / TILE_PIXELS) / 2**self.zoom - 180

    def lat(self, pixels: Floats) -> Floats:
        southward = (self.y + pixels / TILE_PIXELS) / 2**self.zoom
        return np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * southward))))


@dataclass(frozen=True)
class TileCover:
    """Cells that are much smaller than a pixel are pooled, so that a pixel spans only a few."""

    window: tuple[slice, slice]  # the rows and columns that the tile shows
    inside: Mask  # the pixels that touch them
    cells_per_pool: list[int]  # down and across
    pools_per_pixel: list[int]
    last_pools: Integers  # of the pixels inside, as flat indices into the padded pools

    def highest(self, classes: NDArray[np.uint8], outside: int) -> NDArray[np.uint8]:
        """Each pixel's highest class in the window, so that a small heavy cell is never lost."""
        down, across = self.cells_per_pool
        pools = _pool_rows(_pool_rows(classes, down).T, across).T
        down, across = self.pools_per_pixel
        padded = cv2.copyMakeBorder(pools, 0, down - 1, 0, across - 1, cv2.BORDER_CONSTANT)
        block = np.ones((down, across), np.uint8)
        highest = np.asarray(cv2.dilate(padded, block, anchor=(across - 1, down - 1)))
        pixels = np.full(self.inside.shape, outside, np.uint8)
        pixels[self.inside] = highest.take(self.last_pools)
        return pixels


@lru_cache(maxsize=128)
def tile_cover(grid: Grid, tile: Tile) -> TileCover | None:
    """None if the tile shows nothing of the grid. Arrays of two here are (down, across)."""
    down, across = _pixels_near(grid, tile)
    if not (down.size and across.size):
        return None
    spans = _cells_per_pixel(grid, tile, down, across)
    pool = (spans // _POOLS_PER_PIXEL).clip(1).astype(int)
    block = np.ceil(spans / pool).clip(1).astype(int)
    ends = -(-np.array(grid.shape) // pool) + block - 1
    rows, columns = (
        np.floor((places + 0.5) / pool[axis] + (block[axis] - 1) / 2)
        for axis, places in enumerate(_places(grid, tile, down, across, spans))
    )
    touching = (rows >= 0) & (rows < ends[0]) & (columns >= 0) & (columns < ends[1])
    if not touching.any():
        return None
    inside = np.zeros((TILE_PIXELS, TILE_PIXELS), bool)
    inside[np.ix_(down, across)] = touching
    last = np.array([rows[touching], columns[touching]], np.int32)
    start = (last.min(axis=1) - block + 1).clip(0)
    stop = np.minimum(last.max(axis=1) + 1, ends - block + 1)
    top, left = (start * pool).tolist()
    bottom, right = np.minimum(stop * pool, grid.shape).tolist()
    flat = (last[0] - start[0]) * (stop[1] - start[1] + block[1] - 1) + last[1] - start[1]
    window = slice(top, bottom), slice(left, right)
    return TileCover(window, inside, pool.tolist(), block.tolist(), flat.astype(np.int32))


def _pool_rows(classes: NDArray[np.uint8], count: int) -> NDArray[np.uint8]:
    """The highest of every `count` rows."""
    if count == 1:
        return classes
    padded = np.pad(classes, ((0, -len(classes) % count), (0, 0)))
    return padded.reshape(-1, count, classes.shape[1]).max(axis=1)


def _pixels_near(grid: Grid, tile: Tile) -> tuple[Integers, Integers]:
    """The rows and columns of pixels over the grid's box. Far from it, projections break down."""
    west, south, east, north = grid.bbox()
    width = (east - west) % 360 or 360
    margin = 360 / 2**tile.zoom / TILE_PIXELS + _BBOX_MARGIN * max(width, north - south)
    lat, east_of_box = tile.lat(_CENTRES), (tile.lon(_CENTRES) - west + margin) % 360
    return (
        np.flatnonzero((lat >= south - margin) & (lat <= north + margin)),
        np.flatnonzero(east_of_box <= width + 2 * margin),
    )


def _project(grid: Grid, tile: Tile, down: Floats, across: Floats) -> Floats:
    """(row or column, down, across) places in the grid of a lattice of places in the tile."""
    places = np.array(grid.row_column(*np.meshgrid(tile.lon(across), tile.lat(down))))
    return np.where(np.isfinite(places), places, np.nan)


def _cells_per_pixel(grid: Grid, tile: Tile, down: Integers, across: Integers) -> Floats:
    """The most rows and columns that one pixel spans."""
    nudge = 0.01
    y, x = (_CENTRES[np.r_[near[::16], near[-1]]] for near in (down, across))
    here = _project(grid, tile, y, x)
    # Of two opposite directions, only one can cross the seam of a grid that circles the globe.
    forward, backward = (
        np.abs(_project(grid, tile, y + step, x) - here)
        + np.abs(_project(grid, tile, y, x + step) - here)
        for step in (nudge, -nudge)
    )
    return np.nan_to_num(np.fmin(forward, backward)).max(axis=(1, 2)) / nudge


def _places(grid: Grid, tile: Tile, down: Integers, across: Integers, spans: Floats) -> Floats:
    """The fractional row and column under the pixels in `down` and `across`."""
    knots = _project(grid, tile, _KNOTS, _KNOTS)
    # A straight line between two knots is off by an eighth of the second difference.
    error = sum(np.abs(np.diff(knots, 2, axis)).max(axis=(1, 2)) for axis in (1, 2)) / 8
    if not np.all(error <= _MAX_ERROR_PIXELS * spans):
        return _project(grid, tile, _CENTRES[down], _CENTRES[across])
    places = np.array([cv2.resize(each, None, fx=_KNOT_PIXELS, fy=_KNOT_PIXELS) for each in knots])
    return places.take(down + _KNOT_PIXELS, axis=1).take(across + _KNOT_PIXELS, axis=2)

"""Move rain from one grid to another so that its volume is kept.

A target cell takes the mean of the known source cells that it overlaps, each weighted by the
area of the overlap.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from rainfront.arrays import Floats, Integers
from rainfront.errors import InputError
from rainfront.grid import Grid, transformer

# Half, less a margin so that rounding does not decide a cell that is covered by exactly half.
_MIN_COVER = 0.499
# In cells. Axes stored as float32 are off by about this much.
_SAME_PLACE = 0.005
# An overlap below this share of the smaller cell is rounding, and would wet a dry neighbour.
_SLIVER = 1e-6
_CELLS_AT_ONCE = 250_000
_PAIRS_AT_ONCE = 50_000
# In source cells. Past this, finding the edges of what is known costs more than it saves.
_LONGEST_REACH = 32
_NEARBY_CELLS = 8192


class _Weights(NamedTuple):
    window: tuple[slice, slice]  # the part of the source that matters
    means: Callable[[Floats], Floats]  # from the values in that window to those on the target


def regrid(rates_mm_h: Floats, source: Grid, target: Grid) -> Floats:
    """The rates on `target`, as float32; NaN where under half of a cell is known.

    Where the grids are the same, the result is the input and no copy.

    >>> fine = Grid(crs="EPSG:32632", x_first=0.5, y_first=0.5, dx=1, dy=1, columns=4, rows=1)
    >>> coarse = fine.model_copy(update={"x_first": 1, "dx": 2, "columns": 2})
    >>> regrid(np.array([[1, 3, 5, np.nan]]), fine, coarse)
    array([[2., 5.]], dtype=float32)
    """
    rates_mm_h = np.asarray(rates_mm_h, np.float32)
    weights = _weights(source, target)
    return rates_mm_h if weights is None else weights.means(rates_mm_h[weights.window])


def _known_means(integrate: Callable[[Floats], Floats], values: Floats) -> Floats:
    """`integrate` sums values over each target cell, weighted by their shares of its area."""
    known = np.isfinite(values)
    cover = _if_enough(integrate(known.astype(np.float32)))
    return np.divide(integrate(np.where(known, values, 0)), cover, order="C")


def _if_enough(cover: Floats) -> Floats:
    return np.where(cover < _MIN_COVER, np.float32(np.nan), cover)


@lru_cache(maxsize=32)
def _weights(source: Grid, target: Grid) -> _Weights | None:
    """None where the grids are the same."""
    if not _same_coordinates(source, target):
        return _warped_weights(source, target)
    if source.shape == target.shape and all(
        np.allclose(ours, theirs, rtol=0, atol=_SAME_PLACE * abs(step))
        for ours, theirs, step in zip(
            _edges(source), _edges(target), (source.dx, source.dy), strict=True
        )
    ):
        return None
    return _aligned_weights(source, target)


def _edges(grid: Grid) -> tuple[Floats, Floats]:
    return (
        grid.x_first + grid.dx * (np.arange(grid.columns + 1) - 0.5),
        grid.y_first + grid.dy * (np.arange(grid.rows + 1) - 0.5),
    )


def _same_coordinates(source: Grid, target: Grid) -> bool:
    """Judged by what the systems do, since one CRS has many spellings that PROJ tells apart."""
    if source.crs == target.crs:
        return True
    x, y = np.meshgrid(*(np.linspace(axis[0], axis[-1], 5) for axis in (target.x, target.y)))
    moved_x, moved_y = transformer(target.crs, source.crs).transform(x, y)
    if not (source.is_geographic == target.is_geographic and np.isfinite(moved_x).all()):
        return False
    shift_x = (moved_x - x + 180) % 360 - 180 if source.is_geographic else moved_x - x
    cell = np.abs([source.dx, source.dy, target.dx, target.dy]).min()
    return bool(np.hypot(shift_x, moved_y - y).max() <= _SAME_PLACE * cell)


def _no_overlap(source: Grid, target: Grid) -> InputError:
    here, there = (", ".join(f"{edge:.2f}" for edge in grid.bbox()) for grid in (source, target))
    return InputError(
        f"the grid ({here}) does not overlap the domain ({there}; west, south, east, north)"
    )


def _turns(source: Grid) -> tuple[int, ...]:
    """The shifts of x that lead to the same place."""
    return (-360, 0, 360) if source.is_geographic else (0,)


def _aligned_weights(source: Grid, target: Grid) -> _Weights:
    """In one CRS, an overlap is the product of the overlaps along each axis."""
    (source_x, source_y), (target_x, target_y) = _edges(source), _edges(target)
    if source.is_geographic:  # area grows with the sine of the latitude
        source_y, target_y = (np.sin(np.radians(y.clip(-90, 90))) for y in (source_y, target_y))
    down = _overlaps_on_axis(source_y, target_y)
    shifted = [_overlaps_on_axis(source_x + turn, target_x) for turn in _turns(source)]
    across = sum(shifted[1:], shifted[0])
    if not (down.nnz and across.nnz):
        raise _no_overlap(source, target)
    rows, columns = (slice(axis.indices.min(), axis.indices.max() + 1) for axis in (down, across))
    down, across = down[:, rows], across[:, columns]
    means = partial(_known_means, lambda values: (across @ (down @ values).T).T)
    return _Weights((rows, columns), means)


def _overlaps_on_axis(source_edges: Floats, target_edges: Floats) -> "scipy.sparse.csr_array":
    """(target, source) shares of each target cell's length."""
    cuts = np.union1d(source_edges, target_edges)
    middles, lengths = (cuts[:-1] + cuts[1:]) / 2, np.diff(cuts)
    source, target = (np.digitize(middles, edges) - 1 for edges in (source_edges, target_edges))
    source_sizes, target_sizes = np.abs(np.diff(source_edges)), np.abs(np.diff(target_edges))
    shape = len(target_sizes), len(source_sizes)
    inside = (source >= 0) & (source < shape[1]) & (target >= 0) & (target < shape[0])
    source, target, lengths = source[inside], target[inside], lengths[inside]
    kept = lengths > _SLIVER * np.minimum(source_sizes[source], target_sizes[target])
    shares = (lengths / target_sizes[target]).astype(np.float32)
    return scipy.sparse.csr_array((shares[kept], (target[kept], source[kept])), shape=shape)


def _warped_weights(source: Grid, target: Grid) -> _Weights:
    """Between two systems, each target cell is a quadrilateral laid over the source's cells."""
    band_rows = max(1, _CELLS_AT_ONCE // target.columns)
    bands = [
        _band_weights(source, target.crop(slice(top, top + band_rows), slice(None)))
        for top in range(0, target.rows, band_rows)
    ]
    used = [end for band in bands if band.nnz for end in (band.indices.min(), band.indices.max())]
    if not used:
        raise _no_overlap(source, target)
    top, bottom = int(min(used)) // source.columns, int(max(used)) // source.columns + 1
    window = slice(top * source.columns, bottom * source.columns)
    # One at a time, so that memory does not double.
    ready = [_Band(bands.pop(0)[:, window], source.columns) for _ in range(len(bands))]
    reach = np.max([band.reach for band in ready], axis=0)

    def means(values: Floats) -> Floats:
        near_known = np.isfinite(values).view(np.uint8)
        if reach.max() > _LONGEST_REACH:
            near_known[:] = 1
        else:
            near_known = np.asarray(cv2.dilate(near_known, np.ones(2 * reach + 1, np.uint8)))
        flat = values.ravel(), near_known.ravel()
        return np.concatenate([band.means(*flat) for band in ready]).reshape(target.shape)

    return _Weights((slice(top, bottom), slice(None)), means)


class _Band:
    """Some rows of the target. Only cells on an edge of what is known need a second product."""

    def __init__(self, shares: "scipy.sparse.csr_array", source_columns: int) -> None:
        # The product is a third quicker where cells with equally many weights follow each other.
        order = np.lexsort((np.diff(shares.indptr), np.arange(shares.shape[0]) // _NEARBY_CELLS))
        self._shares, self._places = (shares := shares[order]), np.argsort(order)
        counts = np.diff(shares.indptr)
        self._cover = _if_enough(shares @ np.ones(shares.shape[1], np.float32))
        # One source cell under each target cell, and the most rows and columns to any other.
        self._anchors = np.zeros(len(counts), np.intp)
        self._anchors[counts > 0] = shares.indices[shares.indptr[:-1][counts > 0]]
        cells = shares.indices, self._anchors.astype(np.int32).repeat(counts)
        self.reach = [
            np.abs(np.subtract(*(axis(each, source_columns) for each in cells))).max(initial=0)
            for axis in (np.floor_divide, np.remainder)
        ]

    def means(self, values: Floats, near_known: Integers) -> Floats:
        means = self._shares @ values / self._cover
        spoilt = ~np.isfinite(means) & (near_known.take(self._anchors) > 0) & (self._cover > 0)
        edge = self._shares[np.flatnonzero(spoilt)]
        means[np.isinf(means)] = np.nan
        means[spoilt] = _known_means(
            lambda under: np.add.reduceat(edge.data * under, edge.indptr[:-1]), values[edge.indices]
        )
        return means.take(self._places)


def _band_weights(source: Grid, band: Grid) -> "scipy.sparse.csr_array":
    """(target cell, source cell) shares of each target cell's area."""
    cells, x, y = _quadrilaterals(source, band)
    relative_x, relative_y = x - x[0], y - y[0]
    areas = (relative_x[2] * (y[3] - y[1]) - relative_y[2] * (x[3] - x[1])) / 2
    parts = [(np.empty(0, np.float32), np.empty(0, np.int32), np.empty(0, np.int32))]
    for quad, row, column in _candidate_pairs(source, x, y):
        overlaps = _area_in_unit_square(x[:, quad] - column, y[:, quad] - row)
        kept = np.abs(overlaps) > _SLIVER * np.minimum(np.abs(areas[quad]), 1)
        quad, pixels = quad[kept], (row * source.columns + column)[kept]
        shares = np.abs(overlaps[kept] / areas[quad])
        parts.append((shares.astype(np.float32), cells[quad], pixels.astype(np.int32)))
    shares, targets, sources = map(np.concatenate, zip(*parts, strict=True))
    shape = band.rows * band.columns, source.rows * source.columns
    return scipy.sparse.csr_array((shares, (targets, sources)), shape=shape)


def _quadrilaterals(source: Grid, band: Grid) -> tuple[Integers, Floats, Floats]:
    """The cells of `band` that reach the source, and their (4, cell) corners.

    Corners are counted in source cells from the source's outer corner.
    """
    rows, columns = source.row_column(*np.meshgrid(*_edges(band)), band.crs)
    x, y = (
        np.stack([a[:-1, :-1], a[:-1, 1:], a[1:, 1:], a[1:, :-1]]).reshape(4, -1) + 0.5
        for a in (columns, rows)
    )
    cells = np.flatnonzero(np.isfinite(x + y).all(axis=0)).astype(np.int32)
    x, y = x[:, cells], y[:, cells]
    if source.is_geographic:  # a cell on the seam is made whole, then tried on either side
        turn = 360 / source.dx
        x -= turn * np.round((x - x[0]) / turn)
    beside = (y.max(axis=0) > 0) & (y.min(axis=0) < source.rows)
    parts = []
    for shift in np.divide(_turns(source), source.dx):
        over = beside & (x.max(axis=0) + shift > 0) & (x.min(axis=0) + shift < source.columns)
        parts.append((cells[over], x[:, over] + shift, y[:, over]))
    cells, x, y = map(np.hstack, zip(*parts, strict=True))
    whole = _is_whole(source, band, cells, x, y)
    return cells[whole], x[:, whole], y[:, whole]


def _is_whole(source: Grid, band: Grid, cells: Integers, x: Floats, y: Floats) -> Integers:
    """Where a projection tears a cell apart, the middle of its corners lies somewhere else."""
    rows, columns = band.row_column(
        source.x_first + source.dx * (x.mean(axis=0) - 0.5),
        source.y_first + source.dy * (y.mean(axis=0) - 0.5),
        source.crs,
    )
    own_rows, own_columns = np.divmod(cells, band.columns)
    return np.flatnonzero(np.hypot(rows - own_rows, columns - own_columns) < 1)


def _candidate_pairs(
    source: Grid, x: Floats, y: Floats
) -> Iterator[tuple[Integers, Integers, Integers]]:
    """Each quadrilateral with the rows and columns in its bounding box, in batches."""
    left, top = (np.floor(a.min(axis=0)).clip(0).astype(np.int64) for a in (x, y))
    widths = np.ceil(x.max(axis=0)).clip(max=source.columns).astype(np.int64) - left
    heights = np.ceil(y.max(axis=0)).clip(max=source.rows).astype(np.int64) - top
    starts = np.concatenate([[0], np.cumsum(widths * heights)])
    for first in range(0, starts[-1], _PAIRS_AT_ONCE):
        pairs = np.arange(first, min(first + _PAIRS_AT_ONCE, starts[-1]))
        quad = np.searchsorted(starts, pairs, side="right") - 1
        row, column = np.divmod(pairs - starts[quad], widths[quad])
        yield quad, top[quad] + row, left[quad] + column


def _area_in_unit_square(x: Floats, y: Floats) -> Floats:
    """The signed area of (corner, polygon) outlines within the square from (0, 0) to (1, 1).

    By Green's theorem it is the sum, over the edges, of the part of the square below each.
    """
    area = np.zeros(x.shape[1])
    clipped_x = x.clip(0, 1)
    for end in range(len(x)):
        start = end - 1
        run = x[end] - x[start]
        slope = (y[end] - y[start]) / np.where(run == 0, 1, run)
        first, last = (y[start] + slope * (clipped_x[at] - x[start]) for at in (start, end))
        low = np.minimum(first, last)
        high = np.maximum(np.maximum(first, last), low + 1e-9)  # a level edge would divide by 0
        bottom, top = low.clip(0, 1), high.clip(0, 1)
        within, above = (top - bottom) * (top + bottom) / 2, high.clip(1) - low.clip(1)
        area += (
            (clipped_x[start] - clipped_x[end]) * (within + above) / np.maximum(high - low, 1e-12)
        )
    return area

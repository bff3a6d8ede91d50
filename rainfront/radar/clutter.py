"""Echoes that are not rain: speckle in one scan, and clutter that stands through many."""

import math
from collections.abc import Iterable
from functools import lru_cache, reduce

import cv2
import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.frames import WET_MM_H
from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.times import MINUTE_S

MAX_SPECKLE_CELLS = 3
MAX_SPECKLE_KM2 = 4.5

LOOKBACK_S = 30 * MINUTE_S
MAX_CLUTTER_KM2 = 20
# In coarser cells, a storm that stands still looks the same as clutter.
MAX_CELL_KM = 2.5

_FEWEST_SCANS = 3
_SHORTEST_WATCH_S = 20 * MINUTE_S
_RAIN_WIDTH_KM = 5
# From a patch's peak to the cells that touch it. Rain does not fall off so steeply, scan on scan.
_CONTRAST = 10
_TOUCHING = np.ones((3, 3), np.uint8)


@lru_cache(maxsize=64)
def speckle_cells(grid: Grid) -> int:
    """The most cells that an echo may have and be speckle; 0 where one cell is a shower."""
    return min(MAX_SPECKLE_CELLS, int(MAX_SPECKLE_KM2 / math.prod(grid.cell_km)))


def remove_speckle(rates_mm_h: Floats, most_cells: int) -> None:
    """Dry, in place, each patch of touching wet cells that has at most `most_cells`.

    >>> rain = np.array([[5, 0, 0, 2, 2]], np.float32)
    >>> remove_speckle(rain, most_cells=1)
    >>> rain
    array([[0., 0., 0., 2., 2.]], dtype=float32)
    """
    wet = rates_mm_h >= WET_MM_H
    patches = _numbered_patches(wet)[wet]
    wet[wet] = np.bincount(patches)[patches] <= most_cells
    rates_mm_h[wet] = 0


def without_standing_clutter(scan: Scan, others: Iterable[Scan]) -> Floats:
    """The scan's rates, with each patch of clutter lowered to the rain around it.

    Clutter is a small patch that was never dry in the last `LOOKBACK_S`, and in at least half of
    those scans towered over all the cells that touch it. Of `others`, which lie on the same
    grid, only that source's scans of that time count.
    """
    earlier = [
        other
        for other in others
        if other.source == scan.source and 0 < scan.time - other.time <= LOOKBACK_S
    ]
    times = {scan.time, *(other.time for other in earlier)}
    watched = len(times) >= _FEWEST_SCANS and scan.time - min(times) >= _SHORTEST_WATCH_S
    cell_km = scan.grid.cell_km
    if not watched or max(cell_km) > MAX_CELL_KM:
        return scan.rates_mm_h
    fields = [each.rates_mm_h for each in (scan, *earlier)]
    patches = _lasting_patches(fields, cell_km)
    if not patches.any():
        return scan.rates_mm_h
    inside = np.flatnonzero(patches)
    rim, rim_patch = _rims(patches, inside)
    patch, count = patches.flat[inside], int(patches.max()) + 1
    towering = sum(
        _peaks(field.flat[inside], patch, count)
        > _CONTRAST * _peaks(field.flat[rim], rim_patch, count)
        for field in fields
    )
    is_clutter = (2 * np.asarray(towering) >= len(fields))[patch]
    around = _means(scan.rates_mm_h.flat[rim], rim_patch, count)
    cleaned, cells = scan.rates_mm_h.copy(), inside[is_clutter]
    cleaned.flat[cells] = np.minimum(cleaned.flat[cells], around[patch[is_clutter]])
    return cleaned


def _lasting_patches(fields: list[Floats], cell_km: tuple[float, float]) -> Integers:
    """Numbers, from 1, the small and narrow peaks in the least rain that each cell had."""
    least = np.nan_to_num(reduce(np.fmin, fields))
    window = np.ones([max(3, round(_RAIN_WIDTH_KM / km) | 1) for km in cell_km], np.uint8)
    wide = cv2.morphologyEx(least, cv2.MORPH_OPEN, window)
    narrow = (least >= WET_MM_H) & (least > _CONTRAST * wide)
    patches = _numbered_patches(narrow)
    numbers = patches[narrow]
    patches[narrow] *= np.bincount(numbers)[numbers] * math.prod(cell_km) <= MAX_CLUTTER_KM2
    return patches


def _numbered_patches(cells: Mask) -> Integers:
    return np.asarray(cv2.connectedComponents(cells.view(np.uint8))[1], np.int32)


def _rims(patches: Integers, inside: Integers) -> tuple[Integers, Integers]:
    """The flat indices of the cells that touch a patch, and the number of that patch."""
    rows, columns = np.divmod(inside, patches.shape[1])
    down, across = (np.argwhere(_TOUCHING) - 1).T[:, :, None]
    cells = np.ravel_multi_index((rows + down, columns + across), patches.shape, mode="clip")
    outside = patches.flat[cells] == 0
    return cells[outside], np.broadcast_to(patches.flat[inside], cells.shape)[outside]


def _peaks(values: Floats, patch: Integers, count: int) -> Floats:
    """The highest known value of each patch; NaN if it has none."""
    peaks = np.full(count, np.nan, np.float32)
    np.fmax.at(peaks, patch, values)
    return peaks


def _means(values: Floats, patch: Integers, count: int) -> Floats:
    known = ~np.isnan(values)
    totals, cells = (np.bincount(patch[known], each, count) for each in (values[known], None))
    with np.errstate(invalid="ignore"):
        return totals / cells

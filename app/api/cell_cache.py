"""Single cells of stored nowcasts. The chunks that were asked for stay unpacked for a while."""

import math
import threading

import numpy as np
from cachetools import TTLCache

from app.api.served import Served
from rainfront.arrays import Integers
from rainfront.products.series.steps import Series
from rainfront.storage import nowcasts
from rainfront.storage.cells import Region
from rainfront.storage.nowcasts import Nowcast
from rainfront.storage.packing import CHUNK_CELLS, Chunk
from workers.backend import Backend

KEPT_BYTES = 256_000_000  # all of a nowcast of 2200 x 1900
KEPT_S = 900

# A region's chunks times their leads: 50 MB of rates, and at most 130 MB of probabilities.
_REGION_FIELDS = 1536
# Else a fast replay fills the cache with small nowcasts that nobody will ask for again.
_MOST_REGIONS = 128

_regions: TTLCache[tuple[str, int, int], Region] = TTLCache(
    KEPT_BYTES, KEPT_S, getsizeof=lambda region: max(region.size_bytes, KEPT_BYTES // _MOST_REGIONS)
)
_lock = threading.Lock()


class NotAtHandError(Exception):
    """The answer would have to wait for the database."""


def kept_cell(nowcast: Nowcast, row: int, column: int) -> Series:
    side = _side_cells(nowcast)
    with _lock:
        region = _regions.get((nowcast.id, row // side, column // side))
    if region is None or not region.holds(row % side, column % side):
        raise NotAtHandError
    return region.series(row % side, column % side)


def read_cells(
    backend: Backend | None, served: Served, rows: Integers, columns: Integers
) -> Series:
    """With no backend, only from what is kept."""
    side = _side_cells(served.nowcast)
    regions = rows // side * served.stored.domain.grid.columns + columns // side
    groups = [np.flatnonzero(regions == each) for each in np.unique(regions)]
    found = [_read_in_region(backend, served, rows[each], columns[each]) for each in groups]
    order = np.empty(len(rows), int)
    order[np.concatenate(groups)] = np.arange(len(rows))
    codes, percent = (np.vstack(parts).take(order, axis=0) for parts in zip(*found, strict=True))
    return codes, percent


def _read_in_region(
    backend: Backend | None, served: Served, rows: Integers, columns: Integers
) -> Series:
    side = _side_cells(served.nowcast)
    key = served.nowcast.id, int(rows[0]) // side, int(columns[0]) // side
    with _lock:
        region = _regions.get(key)
    if region is None:
        first = _load_chunk(backend, served, rows[0], columns[0])
        region = Region(served.stored.domain.grid, side, first)
        with _lock:
            region = _regions.setdefault(key, region)
    own = rows % side, columns % side
    while not (held := region.holds(*own)).all():
        region.add(_load_chunk(backend, served, rows[held.argmin()], columns[held.argmin()]))
    return region.series(*own)


def _load_chunk(backend: Backend | None, served: Served, row: int, column: int) -> Chunk:
    if backend is None:
        raise NotAtHandError
    cell = slice(int(row), int(row) + 1), slice(int(column), int(column) + 1)
    with backend.database.read() as connection:
        return nowcasts.load_chunks(connection, served.nowcast.id, cell)[0]


def _side_cells(nowcast: Nowcast) -> int:
    return CHUNK_CELLS * math.isqrt(_REGION_FIELDS // nowcast.lead_steps)

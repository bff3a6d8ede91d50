"""From rain at stations to rain on a grid, by declustered inverse distance.

docs/data/analysis.md shows the leave-one-out errors by which the constants were chosen.
"""

from collections.abc import Callable, Sequence

import numpy as np
import scipy
from numpy.typing import ArrayLike

from rainfront.arrays import Floats
from rainfront.earth import EARTH_RADIUS_KM, earth_centred_km
from rainfront.errors import TooLargeError
from rainfront.gauges.caching import NetworkCache
from rainfront.grid import Grid
from rainfront.observations import Station

MAX_WEIGHTS = 100_000_000

_POWER = 3
# Flattens the weight near a cell's centre, so that the gauges in one cell share it.
_SOFTENING_CELLS = 0.25
_MAX_SOFTENING_KM = 1.25
# Gauges beyond the reach still count: without them, a cell with one gauge in reach would copy
# that gauge's showers. The support is held between these multiples of the reach.
_SUPPORT_KM = 45.0
_SUPPORT_REACHES = (1.25, 3)
# On cells this large the support is the reach, which halves a frame's time for 1% more error.
_COARSE_CELL_KM = 10.0
_FADE_POWER = 20
_CLUSTER_KM = 7.0
_CLUSTER_SHIFTS = 8
_STATIONS_AT_ONCE = 256


class Gridder:
    """Holds the weight of every station in every cell.

    A weight is a fixed function of distance, shared among the gauges that report from one
    cluster. So a silent station drops out exactly, with no new search for neighbours, and a
    frame does not depend on which other stations have ever been heard of.
    """

    def __init__(self, grid: Grid, stations: tuple[Station, ...], reach_km: float) -> None:
        self._shape = grid.shape
        cells = cell_tree(grid, *np.indices(grid.shape))
        sites_km = station_points_km(stations)
        cell_km = grid.cell_side_km
        softening_km = min(_SOFTENING_CELLS * cell_km, _MAX_SOFTENING_KM)
        radii_km = [reach_km]
        if cell_km < _COARSE_CELL_KM:
            radii_km.append(np.clip(_SUPPORT_KM, *np.multiply(_SUPPORT_REACHES, reach_km)))

        def weight(distance_km: Floats) -> Floats:
            fade = 1 - (distance_km / radii_km[-1]) ** _FADE_POWER
            return fade / np.hypot(distance_km, softening_km) ** _POWER

        self._weights = distance_weights(cells, sites_km, radii_km, weight)
        self._cells = cells.n
        self._members = _cluster_members(sites_km)
        self._clusters = self._members.T
        # Never quite 0, so that a silent station among silent ones has a share of 0, not NaN.
        self._lone_boxes = np.maximum(_CLUSTER_SHIFTS - self._members.sum(axis=0), 1e-30)

    def __call__(self, values: Floats) -> Floats:
        """(station,) to (row, column), or (time, station) to (time, row, column).

        NaN marks a silent station, and a cell that no reporting station reaches.
        """
        reporting = np.isfinite(values.T).astype(np.float64)
        in_box = np.atleast_1d(self._members @ reporting)  # SciPy may give one box as a scalar
        shares = reporting / (np.transpose(self._clusters @ in_box) + self._lone_boxes).T
        sums = self._weights @ np.fmax(values.T * shares, 0)  # fmax replaces NaN
        totals = self._weights @ shares
        if len(sums) > self._cells:  # the second ring counts only where the first has a gauge
            near, far = slice(self._cells), slice(self._cells, None)
            sums = sums[near] + sums[far]
            totals = np.where(totals[near] > 0, totals[near] + totals[far], np.nan)
        with np.errstate(invalid="ignore"):
            sums /= totals
        return sums.T.astype(np.float32, order="C").reshape(*values.shape[:-1], *self._shape)


gridder_for = NetworkCache(Gridder)


def distance_weights(
    cells: "scipy.spatial.KDTree",
    sites_km: Floats,
    radii_km: Sequence[float],
    weight: Callable[[Floats], Floats],
) -> "scipy.sparse.csc_array":
    """(ring * cell, site) weights by distance in km: a block of rows for each ring of `radii_km`.

    Stored by site, not by cell: the product is twice as fast with long runs of weights.
    """
    radius_km = radii_km[-1]
    if cells.count_neighbors(scipy.spatial.KDTree(sites_km), radius_km) > MAX_WEIGHTS:
        raise TooLargeError(
            f"more than {MAX_WEIGHTS:,} pairs of a cell and a station near it; "
            "use larger cells or a shorter gauges.reach_km"
        )
    blocks = []
    for some_km in np.array_split(sites_km, 1 + len(sites_km) // _STATIONS_AT_ONCE):
        pairs = cells.sparse_distance_matrix(
            scipy.spatial.KDTree(some_km), radius_km, output_type="ndarray"
        )
        rows = pairs["i"] + cells.n * np.searchsorted(radii_km[:-1], pairs["v"])
        places = rows.astype(np.int32), pairs["j"].astype(np.int32)
        shape = cells.n * len(radii_km), len(some_km)
        blocks.append(scipy.sparse.csc_array((weight(pairs["v"]), places), shape))
    return scipy.sparse.hstack(blocks, format="csc")


def _cluster_members(sites_km: Floats) -> "scipy.sparse.coo_array":
    """(box, site) ones, for the shared boxes of several shifted lattices fixed to the earth.

    This is cell declustering. Unlike a count of neighbours, it stays linear in a dense network.
    """
    shifts = np.repeat(np.arange(_CLUSTER_SHIFTS), len(sites_km))
    sites = np.tile(np.arange(len(sites_km)), _CLUSTER_SHIFTS)
    corners = np.floor(sites_km[sites] / _CLUSTER_KM + shifts[:, None] / _CLUSTER_SHIFTS)
    side = int(2 * EARTH_RADIUS_KM / _CLUSTER_KM) + 3
    keys = np.ravel_multi_index((shifts, *corners.astype(int).T), (side,) * 4, mode="wrap")
    _, boxes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    members = scipy.sparse.csr_array(
        (np.ones(len(sites)), (boxes, sites)), (len(counts), len(sites_km))
    )
    return members[counts > 1].tocoo()  # three times as fast as rows of two or three entries


def cell_tree(grid: Grid, rows: ArrayLike, columns: ArrayLike) -> "scipy.spatial.KDTree":
    """The earth-centred positions of fractional indices, flattened."""
    points_km = earth_centred_km(*grid.lon_lat(rows, columns))
    return scipy.spatial.KDTree(points_km.reshape(-1, 3), balanced_tree=False)


def station_points_km(stations: tuple[Station, ...]) -> Floats:
    return earth_centred_km(*np.array([(each.lon, each.lat) for each in stations]).reshape(-1, 2).T)

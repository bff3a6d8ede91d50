"""From rain at stations to rain on a grid, by inverse distance within a reach."""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from rainfront.arrays import Floats
from rainfront.errors import TooLargeError
from rainfront.grid import Grid
from rainfront.observations import Station

EARTH_RADIUS_KM = 6371.0
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180
MAX_WEIGHTS = 100_000_000
# Keeps the weight finite at a station, so that two gauges at one place are averaged.
_SOFTENING_KM = 1.0
_POWER = 2


class Gridder:
    """Holds the weight of every station in every cell.

    A weight depends on that station's distance alone (Franke and Little's form of Shepard's
    weights, which fade to 0 at the reach). So a silent station drops out exactly, and a frame
    does not depend on which other stations have ever been heard of.
    """

    def __init__(self, grid: Grid, stations: tuple[Station, ...], reach_km: float) -> None:
        self._shape = grid.shape
        rows, columns = np.indices(grid.shape).reshape(2, -1)
        cells = KDTree(earth_centred_km(*grid.lon_lat(rows, columns)))
        lon, lat = np.array([(each.lon, each.lat) for each in stations]).reshape(-1, 2).T
        sites = KDTree(earth_centred_km(lon, lat))
        if cells.count_neighbors(sites, reach_km) > MAX_WEIGHTS:
            raise TooLargeError(
                f"more than {MAX_WEIGHTS:,} pairs of a cell and a station in reach; "
                "use larger cells or a shorter gauges.reach_km"
            )
        pairs = cells.sparse_distance_matrix(sites, reach_km, output_type="ndarray")
        distance_km = pairs["v"]
        weights = ((reach_km - distance_km) / np.hypot(distance_km, _SOFTENING_KM)) ** _POWER
        # By station, not by cell: the product is twice as fast with long runs of weights.
        self._weights = sparse.csc_array(
            (weights, (pairs["i"].astype(np.int32), pairs["j"].astype(np.int32))),
            shape=(len(rows), len(stations)),
        )

    def __call__(self, values: Floats) -> Floats:
        """(station,) to (row, column), or (time, station) to (time, row, column).

        NaN marks a silent station, and a cell that no reporting station reaches.
        """
        reporting = np.isfinite(values.T)
        weighted = self._weights @ np.where(reporting, values.T, 0.0)
        with np.errstate(invalid="ignore"):
            weighted /= self._weights @ reporting.astype(np.float64)
        return weighted.T.astype(np.float32, order="C").reshape(*values.shape[:-1], *self._shape)


@lru_cache(maxsize=16)
def gridder_for(grid: Grid, stations: tuple[Station, ...], reach_km: float) -> Gridder:
    return Gridder(grid, stations, reach_km)


def earth_centred_km(lon: Floats, lat: Floats) -> Floats:
    """(n, 3) points whose straight distances are those on the ground, over a gauge's reach."""
    lon, lat = np.radians(lon), np.radians(lat)
    unit = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)
    return EARTH_RADIUS_KM * np.nan_to_num(unit)

"""A polar volume's lowest usable sweep, on a grid centred on the radar."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from rainfront.arrays import Floats, Integers
from rainfront.earth import EARTH
from rainfront.errors import InputError
from rainfront.flow.smoothing import shrink_known
from rainfront.grid import Grid
from rainfront.radar.clutter import MAX_SPECKLE_CELLS, remove_speckle
from rainfront.readers.checks import grid_from_corner
from rainfront.readers.radar.measures import Measure
from rainfront.readers.radar.scans import SingleScan
from rainfront.readers.radar.section import RadarSection
from rainfront.readers.section_hint import needs_radar_setting
from rainfront.readers.sources import GridSummary
from rainfront.times import Time

MAX_SWEEP_GATES = 16_000_000

_MAX_ELEVATION_DEG = 15
# The two halves of a split cut differ by less; the first is the one made for reflectivity.
_SAME_ELEVATION_DEG = 0.15
_REFRACTED_EARTH_M = 4 / 3 * 6_371_000
_SHORT_RANGE_M = 100_000  # up to this the cells are 500 m, and past it 1 km
_SAMPLES_PER_SIDE = 4
_BEARINGS = 7200
_WIDEST_RAY_DEG = 3
_RING_M = 10


@dataclass(frozen=True)
class Sweep:
    measure: Measure
    values: Floats  # (ray, gate)
    azimuths_deg: Floats
    first_gate_m: float  # along the beam to its centre
    gate_m: float


class Cut(NamedTuple):
    """A sweep of reflectivity or rain that has not been read yet."""

    elevation_deg: float
    read: Callable[[], Sweep]


class Volume(SingleScan):
    def __init__(
        self,
        format: str,
        cuts: Sequence[Cut],
        settings: RadarSection,
        *,
        time: Time,
        site: tuple[float, float] | None,
    ) -> None:
        self._site = _known_site(site, settings)
        self._elevation_deg, sweep = _lowest_usable(cuts, settings.min_elevation_deg)
        slant_m = sweep.first_gate_m + sweep.gate_m * (np.arange(sweep.values.shape[1] + 1) - 0.5)
        if not (sweep.gate_m > 0 and slant_m[-1] > 0 and np.isfinite(slant_m[-1])):
            raise InputError("the sweep's gates have no length")
        self._sweep, self._edges_m = sweep, _on_ground_m(slant_m, self._elevation_deg)
        self._range_m = min(1000 * settings.max_range_km, self._edges_m[-1])
        grid = _local_grid(self._site, self._range_m)
        super().__init__(format, grid, sweep.measure, settings, load=sweep.values.copy, time=time)
        self._cleans = settings.clean is not False  # also where the sweep holds a rate

    def describe(self) -> GridSummary:
        return replace(super().describe(), site=self._site, elevation_deg=self._elevation_deg)

    @cached_property
    def _source(self) -> str:
        return "site {:.2f},{:.2f}".format(*self._site)

    def _lon_lat(self, row: int, column: int) -> tuple[float, float]:
        distance_m = self._edges_m[column : column + 2].mean()
        azimuth_deg = self._sweep.azimuths_deg[row]
        lon, lat, _ = EARTH.fwd(*self._site, azimuth_deg, distance_m)
        return float(lon), float(lat)

    def _on_grid(self, rates_mm_h: Floats) -> Floats:
        """Each cell is the mean of the gates under a lattice of points in it."""
        order = np.argsort(self._sweep.azimuths_deg % 360)
        # A ray and a gate of unknown rain go last, for the points that no beam passes over.
        rates_mm_h = np.pad(rates_mm_h[order], (0, 1), constant_values=np.nan)
        if self._cleans:  # far out, a single gate covers several cells
            remove_speckle(rates_mm_h, MAX_SPECKLE_CELLS)
        bearings, rings = _sample_points(self.grid.rows, self.grid.dx)
        distances_m = _RING_M * (np.arange(rings.max() + 1) + 0.5)
        gates = np.searchsorted(self._edges_m, distances_m).astype(np.int32) - 1
        gates[distances_m > self._range_m] = -1
        rays = _nearest_rays(self._sweep.azimuths_deg[order] % 360)
        return shrink_known(rates_mm_h[rays[bearings], gates[rings]], self.grid.shape)


def _known_site(site: tuple[float, float] | None, settings: RadarSection) -> tuple[float, float]:
    if site and any(site) and abs(site[0]) <= 360 and abs(site[1]) <= 90:
        return round((site[0] + 180) % 360 - 180, 5), round(site[1], 5)
    if settings.site_lon is None or settings.site_lat is None:
        raise needs_radar_setting(
            "the file does not say where the radar stands", "site_lon and site_lat"
        )
    return settings.site_lon, settings.site_lat


def _lowest_usable(cuts: Sequence[Cut], lowest_deg: float) -> tuple[float, Sweep]:
    left = [cut for cut in cuts if lowest_deg <= cut.elevation_deg <= _MAX_ELEVATION_DEG]
    while left:
        limit_deg = min(cut.elevation_deg for cut in left) + _SAME_ELEVATION_DEG
        cut = next(cut for cut in left if cut.elevation_deg <= limit_deg)
        sweep = cut.read()
        aimed = np.isfinite(sweep.azimuths_deg)
        sweep = replace(sweep, values=sweep.values[aimed], azimuths_deg=sweep.azimuths_deg[aimed])
        if len(sweep.values) > 1 and not np.isnan(sweep.values).all():
            return round(float(cut.elevation_deg), 2), sweep
        left.remove(cut)
    raise InputError(
        "no usable sweep: none holds reflectivity or rain at an elevation from "
        f"{lowest_deg:g} (min_elevation_deg) to {_MAX_ELEVATION_DEG} degrees"
    )


def _on_ground_m(slant_m: Floats, elevation_deg: float) -> Floats:
    """The beam runs straight over an earth of 4/3 the true radius."""
    along, up = (slant_m * f(math.radians(elevation_deg)) for f in (math.cos, math.sin))
    return _REFRACTED_EARTH_M * np.arctan2(along, _REFRACTED_EARTH_M + up)


def _local_grid(site: tuple[float, float], range_m: float) -> Grid:
    half_m = 10_000 * math.ceil(range_m / 10_000)  # so that a wobble in elevation changes nothing
    cell_m = 500 if half_m <= _SHORT_RANGE_M else 1000
    crs = "+proj=aeqd +lon_0={} +lat_0={} +datum=WGS84 +units=m".format(*site)
    return grid_from_corner(crs, (-half_m, half_m), (cell_m, -cell_m), [2 * half_m // cell_m] * 2)


@lru_cache(maxsize=2)
def _sample_points(cells: int, cell_m: float) -> tuple[Integers, Integers]:
    """The bearing and the ring of each point, both as whole steps from 0."""
    points = cells * _SAMPLES_PER_SIDE
    east_m = (np.arange(points, dtype=np.float32) - (points - 1) / 2) * cell_m / _SAMPLES_PER_SIDE
    north_m = east_m[::-1, None]
    turns = np.arctan2(east_m, north_m) / (2 * np.pi) % 1
    rings = np.hypot(east_m, north_m) / _RING_M
    return (turns * _BEARINGS).astype(np.int16) % _BEARINGS, rings.astype(np.int32)


def _nearest_rays(azimuths_deg: Floats) -> Integers:
    """For each bearing, which of the ascending azimuths is nearest; -1 in a sector not scanned."""
    around_deg = np.concatenate([azimuths_deg[-1:] - 360, azimuths_deg, azimuths_deg[:1] + 360])
    bearings_deg = (np.arange(_BEARINGS) + 0.5) * 360 / _BEARINGS
    nearest = np.searchsorted((around_deg[:-1] + around_deg[1:]) / 2, bearings_deg)
    ray_deg = min(np.median(np.diff(around_deg)), _WIDEST_RAY_DEG)
    in_beam = np.abs(around_deg[nearest] - bearings_deg) <= ray_deg
    return np.where(in_beam, (nearest - 1) % len(azimuths_deg), -1).astype(np.int32)

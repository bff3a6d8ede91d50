"""Radar as a network of tipping buckets would have seen it: gauge frames at any tip size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from models.training.recordings import Recording
from rainfront.domain import Domain
from rainfront.frames import Frame
from rainfront.gauges.gridding import Gridder
from rainfront.observations import Station

# Guizhou has 1,835 gauges on 41 x 53 cells.
_GAUGES_PER_CELL = 0.85


class Buckets(NamedTuple):
    tip_mm: float
    gain: float = 1  # the rain is made so many times as heavy
    fineness: float = 1  # the cells are so many times finer than the gauges' spacing suggests


def bucket_frames(radar: Recording, domain: Domain, buckets: Buckets) -> Iterator[Frame]:
    """Frames on the domain's grid, from buckets at random cells of the radar's."""
    random = np.random.default_rng(0)
    tip_mm, cells = buckets.tip_mm, domain.grid.rows * domain.grid.columns
    count = max(1, round(_GAUGES_PER_CELL * cells / buckets.fineness**2))
    rows, columns = random.integers(radar.grid.shape, size=(count, 2)).T
    places = zip(*radar.grid.lon_lat(rows, columns), strict=True)
    stations = tuple(Station(str(n), lat, lon) for n, (lon, lat) in enumerate(places))
    gridder = Gridder(domain.grid, stations, domain.gauges.reach_km)
    held_mm, step_h = random.uniform(0, tip_mm, count), radar.step_min / 60
    for n, time in enumerate(radar.times.tolist()):
        fallen_mm = radar.rates_mm_h(n)[rows, columns] * step_h * buckets.gain
        tips, held_mm = np.divmod(held_mm + np.nan_to_num(fallen_mm), tip_mm)
        rates_mm_h = np.where(np.isnan(fallen_mm), np.nan, tips * tip_mm / step_h)
        yield Frame(time, gridder(rates_mm_h), "gauges")

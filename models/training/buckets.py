"""Radar as a network of tipping buckets would have seen it: gauge frames at any tip size."""

from collections.abc import Iterator

import numpy as np

from models.training.recordings import Recording
from rainfront.domain import Domain
from rainfront.frames import Frame
from rainfront.gauges.gridding import Gridder
from rainfront.observations import Station

# Guizhou has 1,835 gauges on 41 x 53 cells.
_GAUGES_PER_CELL = 0.85


def bucket_frames(radar: Recording, domain: Domain, tip_mm: float) -> Iterator[Frame]:
    """Frames on the domain's grid, from buckets at random cells of the radar's."""
    random = np.random.default_rng(0)
    count = max(1, round(_GAUGES_PER_CELL * domain.grid.rows * domain.grid.columns))
    rows, columns = random.integers(radar.grid.shape, size=(count, 2)).T
    places = zip(*radar.grid.lon_lat(rows, columns), strict=True)
    stations = tuple(Station(str(n), lat, lon) for n, (lon, lat) in enumerate(places))
    gridder = Gridder(domain.grid, stations, domain.gauges.reach_km)
    held_mm, step_h = random.uniform(0, tip_mm, count), radar.step_min / 60
    for n, time in enumerate(radar.times.tolist()):
        fallen_mm = radar.rates_mm_h(n)[rows, columns] * step_h
        tips, held_mm = np.divmod(held_mm + np.nan_to_num(fallen_mm), tip_mm)
        rates_mm_h = np.where(np.isnan(fallen_mm), np.nan, tips * tip_mm / step_h)
        yield Frame(time, gridder(rates_mm_h), "gauges")

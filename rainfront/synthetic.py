"""Made-up storms for the demo: cells that drift east-north-east, grow and die.

The rain is a function of place and time alone, so a feed can stop and start again seamlessly.
"""

from collections.abc import Sequence

import numpy as np

from rainfront.arrays import Floats
from rainfront.frames import WET_MM_H
from rainfront.grid import Grid
from rainfront.observations import Readings, Scan, Station
from rainfront.times import HOUR_S, MINUTE_S, Time

_DRIFT_KM_H = (15.0, 40.0)  # along rows and along columns
_BIRTH_EVERY_S = 1200
_LIFE_S = 5 * HOUR_S
_CORES_PER_STORM = 7
_GAUGE_LATTICE = (7, 9)
_SPIKING_GAUGE, _DEAD_GAUGE = 22, 42
_SPIKE_MM, _SPIKE_EVERY_S = 25, 600


def synthetic_scan(grid: Grid, time: Time, period_s: int) -> Scan:
    middle = time - period_s / 2
    newest = int(middle // _BIRTH_EVERY_S)
    storms = range(newest - _LIFE_S // _BIRTH_EVERY_S + 1, newest + 1)
    rates_mm_h = np.sum([_storm(grid, number, middle) for number in storms], axis=0)
    rates_mm_h[rates_mm_h < WET_MM_H] = 0
    return Scan(grid, time, period_s, rates_mm_h.astype(np.float32))


def synthetic_readings(grid: Grid, ends: Sequence[Time]) -> Readings:
    """Each minute's rain at scattered gauges. One of them spikes, and one measures nothing."""
    lattice = np.indices(_GAUGE_LATTICE).reshape(2, -1).T
    scattered = lattice + np.random.default_rng(0).uniform(0.1, 0.9, lattice.shape)
    rows, columns = (scattered / _GAUGE_LATTICE * grid.shape).astype(int).T
    places = np.column_stack(grid.lon_lat(rows, columns)).round(4).tolist()
    stations = tuple(Station(f"G{n + 1:02}", lat, lon) for n, (lon, lat) in enumerate(places))
    rates_mm_h = [synthetic_scan(grid, end, MINUTE_S).rates_mm_h[rows, columns] for end in ends]
    amounts_mm = np.round(np.array(rates_mm_h) / 60, 2)
    amounts_mm[np.array(ends) % _SPIKE_EVERY_S == 0, _SPIKING_GAUGE] = _SPIKE_MM
    amounts_mm[:, _DEAD_GAUGE] = np.nan
    numbers, times = (each.ravel() for each in np.meshgrid(range(len(stations)), ends))
    return Readings(stations, numbers, times, amounts_mm.ravel(), np.ones(times.size, np.int16))


def _storm(grid: Grid, number: int, time: float) -> Floats:
    """A shield of light rain around a few heavy cores."""
    random = np.random.default_rng(number)
    age_s = time - number * _BIRTH_EVERY_S
    radii_km = np.r_[random.uniform(18, 30), random.uniform(4, 11, _CORES_PER_STORM)]
    peaks_mm_h = np.r_[2.0, random.lognormal(2.7, 0.7, _CORES_PER_STORM)]
    profiles = []
    for cells, cell_km, drift_km_h in zip(grid.shape, grid.cell_km, _DRIFT_KM_H, strict=True):
        centre_km = random.uniform(0, cells * cell_km) + drift_km_h * (age_s - _LIFE_S / 2) / HOUR_S
        cores_km = centre_km + np.r_[0, random.normal(0, 18, _CORES_PER_STORM)]
        apart_km = np.arange(cells) * cell_km - cores_km[:, None]
        profiles.append(np.exp(-0.5 * (apart_km / radii_km[:, None]) ** 2))
    strength = np.sin(np.pi * age_s / _LIFE_S) ** 2
    return (profiles[0].T * peaks_mm_h * strength) @ profiles[1]

"""Made-up storms for the demo: cells that drift east-north-east, grow and die.

The rain is a function of place and time alone, so a feed can stop and start again seamlessly.
"""

import numpy as np

from rainfront.arrays import Floats
from rainfront.frames import WET_MM_H
from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.times import HOUR_S, Time

_DRIFT_KM_H = (15.0, 40.0)  # along rows and along columns
_BIRTH_EVERY_S = 1200
_LIFE_S = 5 * HOUR_S
_CORES_PER_STORM = 7


def synthetic_scan(grid: Grid, time: Time, period_s: int) -> Scan:
    middle = time - period_s / 2
    newest = int(middle // _BIRTH_EVERY_S)
    storms = range(newest - _LIFE_S // _BIRTH_EVERY_S + 1, newest + 1)
    rates_mm_h = np.sum([_storm(grid, number, middle) for number in storms], axis=0)
    rates_mm_h[rates_mm_h < WET_MM_H] = 0
    return Scan(grid, time, period_s, rates_mm_h.astype(np.float32))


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

"""Rain whose motion is known exactly, for the tests of extrapolation."""

from dataclasses import replace

import numpy as np

from rainfront.frames import Frames
from rainfront.grid import Grid

START = 1_750_000_200


def flat_grid(rows, columns, km=1.0):
    """North-up, in a projection whose metres are true at its centre."""
    return Grid(
        crs="+proj=aeqd +lat_0=45 +lon_0=8 +ellps=WGS84",
        x_first=-500 * km * (columns - 1),
        y_first=500 * km * (rows - 1),
        dx=1000 * km,
        dy=-1000 * km,
        columns=columns,
        rows=rows,
    )


def east_north_km(grid):
    """Each cell's place relative to the middle of the grid."""
    height_km, width_km = grid.cell_km
    east = (np.arange(grid.columns) - (grid.columns - 1) / 2) * width_km * np.sign(grid.dx)
    north = (np.arange(grid.rows) - (grid.rows - 1) / 2) * height_km * np.sign(grid.dy)
    return np.meshgrid(east, north)


def blob(grid, east_km=0, north_km=0, *, radius_km=8, peak_mm_h=20):
    east, north = east_north_km(grid)
    shape = np.exp(-((east - east_km) ** 2 + (north - north_km) ** 2) / (2 * radius_km**2))
    return (peak_mm_h * shape * (shape > 1e-3)).astype(np.float32)


def frames_of(grid, fields, step_min=5, observed_by="radar"):
    times = START + 60 * step_min * np.arange(len(fields))
    return Frames(grid, step_min, times, np.array(fields, np.float32), observed_by)


def moving_blob(grid, east_km_h, north_km_h, *, step_min=5, observed_by="radar", **shape):
    """An hour of a blob, or ten frames if that is more, ending in the middle of the grid."""
    hours = np.arange(1 - max(10, 60 // step_min), 1) * step_min / 60
    fields = [blob(grid, east_km_h * hour, north_km_h * hour, **shape) for hour in hours]
    return frames_of(grid, fields, step_min, observed_by)


def centre_km(grid, field):
    weights = np.nan_to_num(field)
    return tuple(np.average(axis, weights=weights) for axis in east_north_km(grid))


def flickering(past):
    """Its earlier frames weaker, so that the rain has changed as real rain does."""
    rates_mm_h = past.rates_mm_h.copy()
    rates_mm_h[:-1] *= 0.4
    return replace(past, rates_mm_h=rates_mm_h)

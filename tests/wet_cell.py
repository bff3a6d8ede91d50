"""A service whose only rain is 7 mm/h in one cell at a known place, on two awkward grids."""

import numpy as np
import pytest

from rainfront.grid import Grid

SWISS = Grid(crs="EPSG:21781", x_first=5e5, y_first=3e5, dx=1000, dy=-1000, columns=150, rows=140)
PACIFIC = Grid(x_first=178, y_first=-20, dx=0.02, dy=0.02, columns=200, rows=140)

on_awkward_grids = pytest.mark.parametrize(
    "grid", [SWISS, PACIFIC], ids=["projected", "antimeridian"]
)


def start_with_wet_cell(start, grid):
    """The service, and the cell's lon and lat."""
    service = start(grid=grid, model="persistence", horizon_min=30)
    rates_mm_h = np.zeros(grid.shape)
    rates_mm_h[130, 135] = 7
    service.send_radar(6, rates_mm_h, grid=grid)
    # 635 km east and 170 km north in the Swiss grid, by swisstopo's approximate formulas.
    return service, *((7.8961, 46.6803) if grid is SWISS else (-179.3, -17.4))

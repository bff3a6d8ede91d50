import numpy as np
import pytest

from rainfront.grid import Grid

GRIDS = [
    Grid(x_first=100, y_first=-60, dx=4, dy=5, columns=40, rows=20),
    Grid(crs="+proj=ortho", x_first=-4e6, y_first=4e6, dx=2e5, dy=-2e5, columns=40, rows=40),
]


@pytest.mark.parametrize("grid", GRIDS, ids=["antimeridian", "projected"])
def test_one_position_falls_in_the_cell_that_it_has_among_many(grid):
    lon, lat = np.random.default_rng(0).uniform((-180, -90), (360, 90), (500, 2)).T
    rows, columns, inside = grid.cells_at(lon, lat)
    assert 20 < inside.sum() < 480
    for n, place in enumerate(zip(lon.tolist(), lat.tolist(), strict=True)):
        assert grid.cell_at(*place) == ((rows[n], columns[n]) if inside[n] else None)
    assert grid.centre(3, 30) == grid.lon_lat(3, 30)

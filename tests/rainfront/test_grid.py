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


CITY = Grid(x_first=8, y_first=46, dx=0.001, dy=0.001, columns=1000, rows=1000)


@pytest.mark.parametrize(
    ("box", "rows", "columns"),
    [
        ((-180, 46.3032, 180, 90), (303, 1000), (0, 1000)),
        ((-180, 46.3032, 180, 46.3042), (303, 305), (0, 1000)),
        ((8.5032, -90, 8.5042, 90), (0, 1000), (503, 505)),
        ((170, 0, 8.0102, 46.0022), (0, 3), (0, 11)),
        ((8.0101, 46.0021, 8.0102, 46.0022), (2, 3), (10, 11)),
    ],
)
def test_a_window_holds_every_cell_that_a_box_of_any_size_touches(box, rows, columns):
    assert CITY.window(*box) == (slice(*rows), slice(*columns))


@pytest.mark.parametrize(
    "grid",
    [
        Grid(crs="EPSG:3035", x_first=6e6, y_first=4e6, dx=200, dy=-200, columns=300, rows=260),
        Grid(crs="EPSG:3460", x_first=2.1e6, y_first=4e6, dx=200, dy=200, columns=300, rows=260),
    ],
    ids=["leaning", "antimeridian"],
)
def test_a_window_of_a_projected_grid_is_the_block_of_the_centres_in_the_box(grid):
    lon, lat = grid.lon_lat(*np.indices(grid.shape))
    random = np.random.default_rng(0)
    for _ in range(30):
        cell = tuple(random.integers(grid.shape))
        to_west, to_south, to_east, to_north = 10 ** random.uniform(-2, 1.5, 4)
        west, south, north = lon[cell] - to_west, lat[cell] - to_south, lat[cell] + to_north
        in_box = ((lon - west) % 360 <= to_west + to_east) & (lat >= south) & (lat <= north)
        window = grid.window(west, south, lon[cell] + to_east, north)
        assert in_box[window].sum() == in_box.sum()
        assert in_box[window].shape == pytest.approx(np.ptp(np.argwhere(in_box), axis=0) + 1, abs=4)


def test_a_box_around_a_whole_disc_of_the_earth_holds_it():
    disc = Grid(crs="+proj=ortho", x_first=-7e6, y_first=7e6, dx=1e6, dy=-1e6, columns=15, rows=15)
    assert disc.window(-180, -90, 180, 90) == (slice(1, 14), slice(1, 14))

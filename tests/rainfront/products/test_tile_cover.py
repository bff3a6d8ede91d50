import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rainfront.grid import Grid
from rainfront.products.tile_cover import Tile, tile_cover
from tests.tile_reading import locate, pixel_centres

OUTSIDE = 255
SIZE = {"columns": 600, "rows": 400}
EUROPE = "+proj=laea +lat_0=55 +lon_0=10 +ellps=WGS84"
POLAR = "+proj=stere +lat_0=90 +lat_ts=60 +lon_0=10 +ellps=WGS84"
SATELLITE = "+proj=geos +h=35785831 +lon_0=140 +ellps=WGS84"
GRIDS = {
    "south first": Grid(x_first=10, y_first=60, dx=0.01, dy=0.01, **SIZE),
    "north and east first": Grid(x_first=10, y_first=-30, dx=-0.05, dy=-0.02, **SIZE),
    "antimeridian": Grid(x_first=178.5, y_first=-18, dx=0.01, dy=0.01, **SIZE),
    "0 to 360": Grid(x_first=240, y_first=40, dx=0.02, dy=-0.02, **SIZE),
    "globe": Grid(x_first=0.3, y_first=-59.85, dx=0.6, dy=0.3, **SIZE),
    "fiji": Grid(crs="EPSG:32760", x_first=6e5, y_first=83e5, dx=1000, dy=-1000, **SIZE),
    "europe": Grid(crs=EUROPE, x_first=-19e5, y_first=21e5, dx=6000, dy=-10_000, **SIZE),
    "leaning": Grid(crs=POLAR, x_first=25e5, y_first=-25e5, dx=1000, dy=1000, **SIZE),
    "satellite": Grid(crs=SATELLITE, x_first=-3e6, y_first=3e6, dx=10_000, dy=-10_000, **SIZE),
    "city": Grid(crs="EPSG:2263", x_first=95e4, y_first=15e4, dx=150, dy=150, **SIZE),
}
rows = st.sampled_from([0, 399]) | st.integers(0, 399)
columns = st.sampled_from([0, 599]) | st.integers(0, 599)


def draw(grid, tile, classes):
    under = tile_cover(grid, Tile(*tile))
    return under.highest(classes[under.window], OUTSIDE)


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
@settings(max_examples=25)
@given(rows, columns, st.integers(0, 9) | st.integers(0, 24))
def test_one_heavy_cell_shows_at_its_place_at_every_zoom(grid, row, column, zoom):
    classes = np.zeros(grid.shape, np.uint8)
    classes[row, column] = 9
    tile, pixel = locate(*grid.lon_lat(row, column), zoom)
    pixels = draw(grid, tile, classes)
    # Where it is the size of a pixel, the cell may fall to the pixel beside it.
    assert (pixels[tuple(np.s_[max(0, at - 1) : at + 2] for at in pixel)] == 9).any()


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_zoomed_in_a_pixel_shows_the_cell_that_a_point_query_finds(grid):
    classes = np.random.default_rng(1).integers(0, 200, grid.shape, np.uint8)
    zoom = round(np.log2(40_000 / 256 / min(grid.cell_km))) + 2
    tile, _ = locate(*grid.lon_lat(0, 0), zoom)
    row, column, inside = grid.cells_at(*pixel_centres(*tile))
    assert 0 < inside.mean() < 1
    expected = np.where(inside, classes[row, column], OUTSIDE)
    assert (draw(grid, tile, classes) == expected).mean() > 0.99


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
@pytest.mark.parametrize("zoom", [0, 3])
def test_zoomed_out_a_cell_is_drawn_once_and_stays_small(grid, zoom):
    classes = np.zeros(grid.shape, np.uint8)
    classes[200, 250] = 9
    tile, pixel = locate(*grid.lon_lat(200, 250), zoom)
    assert np.abs(np.argwhere(draw(grid, tile, classes) == 9) - pixel).max() <= 3


def test_a_tile_far_from_the_grid_covers_nothing():
    tile, _ = locate(-1, 17, 5)  # where the grid's projection folds over
    assert tile_cover(GRIDS["fiji"], Tile(*tile)) is None

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image, ImageSequence
from pyproj import Geod
from scipy import ndimage
from skimage.color import rgb2lab

from rainfront.frames import Forecast, Frames
from rainfront.grid import Grid
from rainfront.products import colours
from rainfront.products.drawing import MapPanel, MapView
from rainfront.products.pictures import write_gif, write_png

SIZE = {"columns": 60, "rows": 40}
POLAR = "+proj=stere +lat_0=90 +lat_ts=60 +lon_0=10 +ellps=WGS84"
GRIDS = {
    "south first": Grid(x_first=10, y_first=60, dx=0.05, dy=0.05, **SIZE),
    "north and east first": Grid(x_first=10, y_first=-30, dx=-0.05, dy=-0.05, **SIZE),
    "antimeridian": Grid(x_first=178.5, y_first=-18, dx=0.05, dy=0.05, **SIZE),
    "utm": Grid(crs="EPSG:32632", x_first=4.5e5, y_first=55e5, dx=2000, dy=-4000, **SIZE),
    "leaning": Grid(crs=POLAR, x_first=25e5, y_first=-25e5, dx=3000, dy=3000, **SIZE),
}
GRID = GRIDS["south first"]


def forecast_of(rates_mm_h, step_min=30, grid=GRID):
    times = step_min * 60 * np.arange(1, len(rates_mm_h) + 1)
    return Forecast(Frames(grid, step_min, times, np.float32(rates_mm_h), "radar"), 0, "$a_^")


def has_colour(picture, colour):
    return (np.asarray(picture.convert("RGB")) == np.rint(255 * np.array(to_rgb(colour)))).all(-1)


def share(picture, colour):
    return has_colour(picture, colour).mean()


@pytest.mark.parametrize("scale", [colours.RAIN, colours.PROBABILITY], ids=["rain", "probability"])
def test_a_scale_darkens_steadily_from_dry(scale):
    rgb = [to_rgb(colour) for colour in (colours.DRY_COLOUR, *scale.colours)]
    assert (np.diff(rgb2lab(np.array(rgb))[:, 0]) < -7).all()
    assert len(scale.colours) == len(scale.levels)


@given(st.integers(0, 100_000))
def test_a_rate_gets_the_colour_of_the_last_level_that_it_reaches(hundredths):
    reached = sum(hundredths >= round(100 * level) for level in colours.RAIN.levels)
    (found,) = colours.RAIN.classes(np.float32([hundredths / 100]))
    assert colours.RAIN.palette[found] == (colours.DRY_COLOUR, *colours.RAIN.colours)[reached]


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_north_is_up_and_a_km_is_as_long_as_it_is_high(grid):
    centre, view = grid.lon_lat(19.5, 29.5), MapView(grid, 400)
    pixels = []
    for azimuth_deg in (180, 0, 270, 90):
        lon, lat, _ = Geod(ellps="WGS84").fwd(*centre, azimuth_deg, 50_000)
        field = np.zeros(grid.shape, bool)
        field[grid.cells_at(lon, lat)[:2]] = True
        pixels.append(np.array(ndimage.center_of_mass(view.nearest(field, False))))
    northward, eastward = pixels[1] - pixels[0], pixels[3] - pixels[2]
    np.testing.assert_allclose(np.array([northward, eastward]) / northward[0], np.eye(2), atol=0.08)


def test_the_axes_are_labelled_in_degrees_at_their_true_places():
    grid, axes = GRIDS["antimeridian"], Figure().subplots()
    view = MapView(grid, 200)
    MapPanel(axes, view)
    ticks = {tick.get_text(): tick.get_position()[0] for tick in axes.get_xticklabels()}
    assert list(ticks) == ["179°E", "180°", "179°W"]
    assert ticks["179°W"] == pytest.approx(view.place_km(0, 50)[0])
    assert "17°S" in [tick.get_text() for tick in axes.get_yticklabels()]


def test_the_loop_shows_each_lead_in_its_place_and_colour(tmp_path):
    rates_mm_h = np.zeros((3, *GRID.shape))
    rates_mm_h[0, 20:, :30], rates_mm_h[1, :20, 30:], rates_mm_h[2] = 3, 3, np.nan
    write_gif(forecast_of(rates_mm_h), tmp_path / "loop.gif")
    with Image.open(tmp_path / "loop.gif") as loop:
        assert loop.info["loop"] == 0
        north_west, south_east, unknown = (f.convert("RGB") for f in ImageSequence.Iterator(loop))
    first, second = (
        np.array(ndimage.center_of_mass(has_colour(picture, colours.RAIN.colours[2])))
        for picture in (north_west, south_east)
    )
    assert (second - first > 150).all()
    assert share(unknown, colours.UNKNOWN_COLOUR) > 0.2
    assert share(north_west, colours.UNKNOWN_COLOUR) < 0.01


def test_one_heavy_cell_shows_on_a_grid_finer_than_the_picture():
    grid = Grid(x_first=0, y_first=40, dx=0.01, dy=0.01, columns=900, rows=700)
    view = MapView(grid, 100)
    for place in np.random.default_rng(1).integers(0, 700, (30, 2)):
        classes = np.zeros(grid.shape, np.uint8)
        classes[tuple(place)] = 8
        assert view.highest(classes, colours.UNKNOWN).max() == 8


def test_a_dry_total_with_an_unknown_step_is_not_drawn_dry(tmp_path):
    rates_mm_h = np.zeros((12, *GRID.shape))
    write_png(forecast_of(rates_mm_h, 10), tmp_path / "dry.png")
    rates_mm_h[1] = np.nan  # a step that has no map of its own
    write_png(forecast_of(rates_mm_h, 10), tmp_path / "partial.png")
    dry, partial = (Image.open(tmp_path / name) for name in ("dry.png", "partial.png"))
    assert share(dry, colours.UNKNOWN_COLOUR) < 0.002
    assert share(partial, colours.UNKNOWN_COLOUR) > 0.03


@pytest.mark.parametrize(("write", "name"), [(write_png, "a.png"), (write_gif, "a.gif")])
def test_one_lead_on_one_row_of_cells_is_drawn(tmp_path, write, name):
    grid = GRID.crop(slice(1), slice(5))
    write(forecast_of(np.full((1, 1, 5), 160), grid=grid), tmp_path / name)
    assert share(Image.open(tmp_path / name), colours.RAIN.colours[-1]) > 0.02

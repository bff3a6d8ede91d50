import tracemalloc

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS, Geod, Transformer

from rainfront.errors import InputError
from rainfront.grid import Grid
from rainfront.radar.regridding import regrid


def grid(crs, x, y, step, columns, rows, *, north_first=False):
    """A grid centred on (x, y)."""
    dy = -step if north_first else step
    first = {"x_first": x - step * (columns - 1) / 2, "y_first": y - dy * (rows - 1) / 2}
    return Grid(crs=crs, **first, dx=step, dy=dy, columns=columns, rows=rows)


def degrees(*arguments, **options):
    return grid("EPSG:4326", *arguments, **options)


def corners(cells, row, column, crs):
    x = cells.x[column] + cells.dx * np.array([-0.5, 0.5, 0.5, -0.5])
    y = cells.y[row] + cells.dy * np.array([-0.5, -0.5, 0.5, 0.5])
    return np.array(Transformer.from_crs(cells.crs, crs, always_xy=True).transform(x, y))


def volume(rates, cells):
    """Summed with each cell's area on the ellipsoid."""
    rows, columns = np.nonzero(rates > 0)
    lon, lat = cells.lon_lat(
        rows[:, None] + [-0.5, -0.5, 0.5, 0.5], columns[:, None] + [-0.5, 0.5, 0.5, -0.5]
    )
    earth = Geod(ellps="WGS84")
    areas = [abs(earth.polygon_area_perimeter(*ring)[0]) for ring in zip(lon, lat, strict=True)]
    return np.dot(areas, rates[rows, columns])


def showers(cells, seed=0):
    """Rain in the middle ten cells square, dry around it."""
    rates = np.zeros(cells.shape, np.float32)
    row, column = cells.rows // 2, cells.columns // 2
    middle = rates[row - 5 : row + 5, column - 5 : column + 5]
    middle[:] = np.random.default_rng(seed).gamma(0.3, 20, middle.shape)
    return rates


SWISS = grid("EPSG:21781", 600_000, 200_000, 1000, 80, 70, north_first=True)
POLAR = "+proj=stere +lat_0=90 +lat_ts=60 +lon_0=-60 +ellps=WGS84"
PAIRS = {
    "coarser": (SWISS, grid("EPSG:21781", 600_300, 199_900, 3500, 12, 12)),
    "finer": (SWISS, grid("EPSG:21781", 600_300, 199_900, 300, 60, 60)),
    "to coarser degrees": (SWISS, degrees(7.44, 46.95, 0.125, 5, 4)),
    "to finer degrees": (SWISS, degrees(7.44, 46.95, 0.004, 70, 50)),
    "turned by 67 degrees": (
        degrees(7.4, 47, 0.02, 50, 50),
        grid(POLAR, 4.327e6, -1.801e6, 1500, 40, 40),
    ),
    "far north": (degrees(20, 75, 0.1, 60, 60), degrees(20, 75, 0.7, 5, 5, north_first=True)),
    "0 to 360": (degrees(260, 35, 0.01, 60, 60), degrees(-100, 35, 0.025, 15, 15)),
    "antimeridian": (degrees(180, -17, 0.01, 60, 60), degrees(-180, -17, 0.025, 15, 15)),
    "from the antimeridian": (
        degrees(180, -17, 0.01, 60, 60),
        grid("EPSG:32760", 819e3, 8118e3, 2000, 15, 15),
    ),
    "to the antimeridian": (
        grid("EPSG:32760", 819e3, 8118e3, 1000, 60, 60),
        degrees(180, -17, 0.03, 12, 12),
    ),
}


@pytest.mark.parametrize("pair", PAIRS)
def test_volume_is_kept(pair):
    source, target = PAIRS[pair]
    rates = showers(source)
    result = regrid(rates, source, target)
    assert (result.shape, result.dtype) == (target.shape, np.float32)
    assert volume(result, target) == pytest.approx(volume(rates, source), rel=2e-3)


@pytest.mark.parametrize("pair", PAIRS)
def test_one_wet_cell_stays_at_its_place(pair):
    source, target = PAIRS[pair]
    wet = source.rows // 2 + 2, source.columns // 2 - 3
    rates = np.zeros(source.shape)
    rates[wet] = 50
    result = regrid(rates, source, target)
    row, column = target.row_column(*source.lon_lat(*wet))
    rows, columns = np.nonzero(result > 0)
    weights = result[rows, columns]
    assert np.average(rows, weights=weights) == pytest.approx(row, abs=0.55)
    assert np.average(columns, weights=weights) == pytest.approx(column, abs=0.55)
    assert np.ptp(rows) <= 2 + 1.5 * source.cell_km[0] / target.cell_km[0]


@settings(max_examples=15)
@given(
    step=st.floats(400, 4000),
    shift=st.floats(-1500, 1500),
    crs=st.sampled_from(["EPSG:32632", "EPSG:3035", "EPSG:21781", POLAR]),
    north_first=st.booleans(),
)
def test_values_are_the_means_over_shapely_intersections(step, shift, crs, north_first):
    source = grid("EPSG:21781", 600_000, 200_000, 1000, 10, 10, north_first=True)
    x, y = Transformer.from_crs(source.crs, crs, always_xy=True).transform(600_000 + shift, 200_000)
    target = grid(crs, x, y, step, 4, 3, north_first=north_first)
    rates = showers(source)
    rates[3:5, 4] = np.nan
    known = np.isfinite(rates)
    xs, ys = (axis[known] for axis in np.meshgrid(source.x, source.y))
    boxes = shapely.box(xs - 500, ys - 500, xs + 500, ys + 500)
    result = regrid(rates, source, target)
    for cell in np.ndindex(target.shape):
        outline = shapely.Polygon(corners(target, *cell, source.crs).T)
        areas = shapely.area(shapely.intersection(boxes, outline))
        if areas.sum() < 0.49 * outline.area:
            assert np.isnan(result[cell])
        elif areas.sum() > 0.51 * outline.area:
            expected = np.average(rates[known], weights=areas)
            assert result[cell] == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_a_cell_that_is_mostly_unknown_or_outside_is_unknown():
    source, target = degrees(0, 0, 1, 8, 1), degrees(2, 0, 4, 3, 1).model_copy(update={"dy": 1})
    rates = np.array([[np.nan, np.nan, np.nan, 0, np.nan, 3, 6, 9]])
    np.testing.assert_allclose(regrid(rates, source, target), [[np.nan, 6, np.nan]])


@pytest.mark.parametrize("crs", ["EPSG:21781", CRS("EPSG:21781").to_wkt("WKT1_GDAL")])
def test_the_same_grid_costs_nothing(crs):
    rates = showers(SWISS)
    assert regrid(rates, SWISS, SWISS.model_copy(update={"crs": crs})) is rates


def test_the_other_row_order_is_a_flip():
    source, target = (degrees(7.1, 47.3, 0.01, 20, 20, north_first=way) for way in (True, False))
    rates = showers(source)
    rates[7, 7] = np.nan
    np.testing.assert_allclose(regrid(rates, source, target), rates[::-1], rtol=1e-6)


@pytest.mark.parametrize(
    "target", [degrees(0, 51, 0.7, 5, 5), grid("EPSG:32631", 3e5, 5.7e6, 7e4, 5, 5)]
)
def test_a_global_source_has_no_seam(target):
    source = degrees(180, 0, 1, 360, 180)
    rates = np.zeros(source.shape)
    rates[141, [0, -1]] = 10, 30
    result = regrid(rates, source, target)
    assert np.isfinite(result).all()
    assert volume(result, target) == pytest.approx(volume(rates, source), rel=0.01)


@pytest.mark.parametrize(
    "target",
    [
        grid("EPSG:21781", 680_000, 200_000, 1000, 80, 70),  # touches the edge
        degrees(106, 27, 0.125, 53, 41),
        degrees(-172.56, -46.95, 0.125, 53, 41),  # where the projection tears
    ],
)
def test_no_overlap_is_refused(target):
    with pytest.raises(InputError, match="does not overlap"):
        regrid(showers(SWISS), SWISS, target)


def test_cells_torn_by_the_projection_take_no_rain_from_across_the_world():
    source, target = grid("EPSG:3857", 0, 0, 100_000, 300, 20), degrees(180, 0, 1, 5, 5)
    with pytest.raises(InputError, match="does not overlap"):
        regrid(np.ones(source.shape), source, target)


def test_a_continental_source_takes_little_memory_for_a_regional_domain():
    source = degrees(265, 37.5, 0.01, 7000, 3500, north_first=True)
    rates = np.broadcast_to(np.float32(2), source.shape)
    tracemalloc.start()
    result = regrid(rates, source, grid("EPSG:5070", 0, 1.6e6, 2000, 200, 200))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(result, 2, rtol=1e-5)
    assert peak_bytes < 60e6


@pytest.mark.parametrize("step", [0.005, 0.03, 0.4])
@pytest.mark.parametrize("unknown", [np.nan, np.inf])
def test_holes_of_any_size_leave_the_mean_of_what_is_known(step, unknown):
    target = degrees(7.44, 46.95, step, int(0.85 / step), int(0.45 / step))
    rates = showers(SWISS)
    holes = np.random.default_rng(1).random(SWISS.shape) < 0.1
    holes[10:45, 20:50] = True
    total, cover = (regrid(np.where(holes, 0, each), SWISS, target) for each in (rates, 1))
    result = regrid(np.where(holes, unknown, rates), SWISS, target)
    enough = cover > 0.51
    np.testing.assert_allclose(result[enough], total[enough] / cover[enough], rtol=1e-4, atol=1e-6)
    assert enough.any() and np.isnan(result[cover < 0.49]).all()

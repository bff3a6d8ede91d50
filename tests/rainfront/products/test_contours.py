import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from shapely.geometry import shape

from rainfront.errors import InputError
from rainfront.grid import Grid
from rainfront.products.colours import RATE_LEVELS_MM_H
from rainfront.products.contours import contour_features

PLACES = {
    "south first": {"x_first": 103.5, "y_first": 24.5, "dx": 0.125, "dy": 0.125},
    "across the antimeridian": {"x_first": 179.7, "y_first": -17, "dx": 0.1, "dy": -0.1},
    "counted to 360": {"x_first": 250, "y_first": 33, "dx": 0.01, "dy": 0.01},
    "projected": {"crs": "EPSG:21781", "x_first": 6e5, "y_first": 2e5, "dx": 250, "dy": -250},
    "in Fiji": {"crs": "EPSG:3460", "x_first": 2.128e6, "y_first": 4e6, "dx": 2e3, "dy": -2e3},
    "round the world": {"x_first": 20, "y_first": -70, "dx": 40, "dy": 20},
}
RATES = st.sampled_from([np.nan, 0, 0.09, *RATE_LEVELS_MM_H, 0.99, 7, 2000])


def grid_at(place, rows, columns):
    return Grid(**PLACES[place], rows=rows, columns=columns)


def centres(grid):
    lon, lat = grid.lon_lat(*np.indices(grid.shape))
    return (lon + 180) % 360 - 180, lat


def assert_rfc_7946(feature):
    json.dumps(feature, allow_nan=False)
    assert feature["geometry"]["type"] == "MultiPolygon"
    assert shape(feature["geometry"]).is_valid
    for polygon in feature["geometry"]["coordinates"]:
        for number, ring in enumerate(polygon):
            assert len(ring) >= 4
            assert ring[0] == ring[-1]
            assert shapely.LinearRing(ring).is_ccw == (number == 0)
            assert (np.abs(ring) <= [180, 90]).all()
            assert np.abs(np.diff(ring, axis=0)).max() < 180
            assert (np.round(ring, 6) == ring).all()


@pytest.mark.parametrize("place", PLACES)
@given(
    rates=arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=8),
        elements=RATES.map(np.float32),
        fill=st.nothing(),
    )
)
def test_features_are_valid_and_hold_exactly_the_centres_of_their_band(place, rates):
    grid = grid_at(place, *rates.shape)
    covered = np.zeros(rates.shape, int)
    for feature in contour_features(grid, rates):
        assert_rfc_7946(feature)
        about = feature["properties"]
        if about["kind"] == "unknown":
            expected = np.isnan(rates)
        else:
            expected = (rates >= about["min_mm_h"]) & (rates < (about["max_mm_h"] or np.inf))
        inside = shapely.intersects_xy(shape(feature["geometry"]), *centres(grid))
        np.testing.assert_array_equal(inside, expected)
        covered += inside
    np.testing.assert_array_equal(covered, ~(rates < np.float32(0.1)))


@pytest.mark.parametrize("around", [0, np.nan])
@pytest.mark.parametrize(("row", "column"), [(0, 0), (2, 3), (4, 1)])
def test_one_wet_cell_gives_a_polygon_around_its_place(row, column, around):
    rates = np.full((5, 6), around, np.float32)
    rates[row, column] = 0.7
    rain = contour_features(grid_at("south first", 5, 6), rates, [0.7, 3])[0]
    assert rain["properties"] == {"kind": "rain", "min_mm_h": 0.7, "max_mm_h": 3}
    lon, lat = 103.5 + 0.125 * column, 24.5 + 0.125 * row
    expected = (lon - 0.0625, lat - 0.0625, lon + 0.0625, lat + 0.0625)
    assert shape(rain["geometry"]).bounds == pytest.approx(expected, abs=1e-3)


def test_no_dry_gap_opens_between_bands_or_beside_the_unknown():
    rates = np.random.default_rng(0).choice([np.nan, 0.5, 3, 80], (12, 12)).astype(np.float32)
    features = contour_features(grid_at("south first", 12, 12), rates)
    areas = [shape(feature["geometry"]) for feature in features]
    assert shapely.union_all(areas).area == pytest.approx(1.5**2, rel=2e-3)
    assert sum(area.area for area in areas) == pytest.approx(1.5**2, rel=2e-3)


def test_dry_gives_nothing_and_unknown_is_not_dry():
    grid = grid_at("projected", 3, 3)
    assert contour_features(grid, np.zeros((3, 3))) == []
    (feature,) = contour_features(grid, np.full((3, 3), np.nan))
    assert feature["properties"]["kind"] == "unknown"


def test_the_top_band_is_open_and_is_cut_at_the_antimeridian():
    (feature,) = contour_features(grid_at("in Fiji", 3, 8), np.full((3, 8), 99.0))
    assert feature["properties"] == {"kind": "rain", "min_mm_h": 50, "max_mm_h": None}
    assert len(feature["geometry"]["coordinates"]) == 2
    assert shape(feature["geometry"]).bounds[::2] == (-180, 180)


@pytest.mark.parametrize("levels", [[0, 1], [2, 1], [1, 1], [np.nan], [1, np.inf]])
def test_levels_must_ascend(levels):
    with pytest.raises(InputError, match="ascend"):
        contour_features(grid_at("projected", 2, 2), np.ones((2, 2)), levels)


def test_a_projected_grid_over_a_pole_is_refused():
    grid = Grid(crs="EPSG:3413", x_first=-1e3, y_first=-1e3, dx=1e3, dy=1e3, columns=3, rows=3)
    with pytest.raises(InputError, match="pole"):
        contour_features(grid, np.ones((3, 3)))

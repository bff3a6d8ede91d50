import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from rainfront.domain import VerifySettings
from rainfront.errors import InputError
from rainfront.grid import Grid
from rainfront.verification import mode_features, mode_objects
from rainfront.verification.objects import MAX_OBJECTS

EARTH = Geod(ellps="WGS84")
UNSMOOTHED = VerifySettings(mode_radius_km=0)
GRIDS = {
    "south first, cells twice as tall as wide": Grid(
        x_first=8, y_first=59, dx=0.02, dy=0.02, columns=200, rows=100
    ),
    "north first, across the antimeridian": Grid(
        x_first=179, y_first=-16, dx=0.0125, dy=-0.0125, columns=160, rows=160
    ),
    "projected, with north 45 degrees off the columns": Grid(
        crs="EPSG:3413", x_first=1.9e6, y_first=-1.9e6, dx=1500, dy=-1000, columns=140, rows=200
    ),
}
every_grid = pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
GRID = next(iter(GRIDS.values()))


def place(grid, east_km=0):
    middle = grid.lon_lat(grid.rows / 2, grid.columns / 2)
    return EARTH.fwd(*middle, 90, 1000 * east_km)[:2]


def ellipse(grid, long_km, short_km, angle_deg=0, east_km=0):
    """5 mm in an ellipse with these half axes, drawn by distance and bearing on the Earth."""
    lon, lat = grid.lon_lat(*np.indices(grid.shape))
    centre = (np.full(grid.shape, degrees) for degrees in place(grid, east_km))
    azimuth_deg, _, metres = EARTH.inv(*centre, lon, lat)
    turn = np.radians(90 - azimuth_deg - angle_deg)
    return 5.0 * (metres / 1000 * np.hypot(np.cos(turn) / long_km, np.sin(turn) / short_km) <= 1)


@pytest.fixture(scope="module")
def mode(case):
    def run(grid, said, seen, settings=UNSMOOTHED):
        return mode_objects(*case([said], [seen], step_min=60, grid=grid), settings)

    return run


@every_grid
@pytest.mark.parametrize(
    ("east_km", "angle_deg", "scale"), [(0, 30, 1), (25, 30, 1), (0, -70, 1), (-10, 85, 1.5)]
)
def test_a_shifted_turned_and_scaled_ellipse(mode, grid, east_km, angle_deg, scale):
    said = ellipse(grid, 50 * scale, 20 * scale, angle_deg, east_km)
    result = mode(grid, said, ellipse(grid, 50, 20, 30))
    (rain,), (match,) = result.forecast, result.matches
    assert rain.area_km2 == pytest.approx(np.pi * 50 * 20 * scale**2, rel=0.015)
    assert rain.angle_deg == pytest.approx(angle_deg, abs=1)
    assert rain.aspect_ratio == pytest.approx(0.4, abs=0.01)
    assert EARTH.inv(rain.lon, rain.lat, *place(grid, east_km))[2] < 500
    assert match.centroid_distance_km == pytest.approx(abs(east_km), abs=0.5)
    assert match.angle_difference_deg == pytest.approx({30: 0, -70: 80, 85: 55}[angle_deg], abs=1)
    assert match.area_ratio == pytest.approx(scale**-2, rel=0.02)
    assert (match.total_interest == 1) == (angle_deg == 30)


def test_total_interest_of_discs_one_inside_the_other(mode):
    (match,) = mode(GRID, ellipse(GRID, 60, 60), ellipse(GRID, 30, 30)).matches
    # Centroid (weighted by the area ratio of 1/4), boundary, area ratio and overlap.
    assert match.total_interest == pytest.approx((0.5 + 4 + 0.25 / 0.8 + 2) / 7.5, abs=0.005)


def test_bands_side_by_side_match_until_they_are_far_for_their_size(mode):
    seen = ellipse(GRID, 80, 10, 90)
    (match,) = mode(GRID, ellipse(GRID, 80, 10, 90, east_km=45), seen).matches
    assert (match.overlap, match.boundary_distance_km) == (0, pytest.approx(25, abs=2))
    angle_weight = (0.875**2 / (1 + 0.125**2)) ** 0.3
    expected = (2 + 4 * (1 - 25 / 400) + angle_weight + 1) / (9 + angle_weight)
    assert match.total_interest == pytest.approx(expected, abs=0.005)
    assert mode(GRID, ellipse(GRID, 80, 10, 90, east_km=55), seen).matches == []


def test_an_object_matches_once(mode):
    said = ellipse(GRID, 22, 22, east_km=-20) + ellipse(GRID, 8, 8, east_km=25)
    result = mode(GRID, said, ellipse(GRID, 40, 25))
    assert [rain.number for rain in result.forecast] == [1, 2]
    assert [(match.forecast_number, match.observed_number) for match in result.matches] == [(1, 1)]


def test_smoothing_drops_specks_joins_neighbours_and_keeps_raw_amounts(mode):
    rain = ellipse(GRID, 20, 20, east_km=-22) + ellipse(GRID, 20, 20, east_km=22)
    rain[5, 5] = 9
    assert len(mode(GRID, rain, rain).observed) == 3
    (joined,) = mode(GRID, rain, rain, VerifySettings()).observed
    assert joined.max_mm == 5


def test_rain_does_not_fade_at_an_edge_and_is_not_found_where_unobserved(mode):
    said, seen = np.ones((2, *GRID.shape))
    seen[:, 120:] = np.nan
    result = mode(GRID, said, seen, VerifySettings())
    assert [len(rain.cells[0]) for rain in result.forecast + result.observed] == [100 * 120] * 2
    assert [feature["properties"]["kind"] for feature in mode_features(result)][-1] == "unknown"


def test_speckle_keeps_the_largest_objects(mode):
    rain = np.zeros(GRID.shape)
    rain[::3, ::3] = rain[-9:, -9:] = 2
    objects = mode(GRID, rain, rain).observed
    assert len(objects) == MAX_OBJECTS
    assert len(objects[0].cells[0]) >= 81


def test_a_dry_hour_has_no_objects_and_a_missing_hour_is_refused(case):
    dry = case(*np.zeros((2, 15, 4, 4)))
    assert mode_features(mode_objects(*dry, VerifySettings())) == []
    with pytest.raises(InputError, match="120 min"):
        mode_objects(*dry, VerifySettings(), lead_min=120)


@every_grid
def test_outlines_are_valid_geojson_of_the_stated_area(mode, grid):
    ring = ellipse(grid, 50, 40) - ellipse(grid, 20, 10)
    features = mode_features(mode(grid, ring, ellipse(grid, 50, 20)))
    features = json.loads(json.dumps(features, allow_nan=False))
    assert [feature["properties"]["kind"] for feature in features] == ["forecast", "observed"]
    for feature in features:
        shape, properties = shapely.geometry.shape(feature["geometry"]), feature["properties"]
        assert shape.is_valid
        assert shapely.box(-180, -90, 180, 90).covers(shape)
        signed_km2 = EARTH.geometry_area_perimeter(shape)[0] / 1e6  # positive if wound rightly
        assert signed_km2 == pytest.approx(properties["area_km2"], rel=0.01)
        assert properties["match"]["total_interest"] > 0.7


@given(st.integers(0, 999))
def test_row_order_changes_no_attribute(mode, seed):
    grid = GRID.crop(slice(7), slice(9))
    flipped = grid.model_copy(update={"y_first": float(grid.y[-1]), "dy": -grid.dy})
    rain = 2.0 * (np.random.default_rng(seed).random(grid.shape) < 0.3)
    one, other = mode(grid, rain, rain), mode(flipped, rain[::-1], rain[::-1])
    by_cells = {frozenset(zip(6 - o.cells[0], o.cells[1], strict=True)): o for o in other.observed}
    for mine in one.observed:
        theirs = by_cells[frozenset(zip(*mine.cells, strict=True))]
        for name in ("area_km2", "lon", "lat", "aspect_ratio"):
            assert getattr(mine, name) == pytest.approx(getattr(theirs, name), rel=1e-4)
        assert abs(np.sin(np.radians(mine.angle_deg - theirs.angle_deg))) < 1e-3
    assert len(mode_features(one)) == 2 * len(other.observed)

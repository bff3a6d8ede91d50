import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from benchmarks.analysis_gauges import read_wet_hours, report_gridding
from rainfront.errors import TooLargeError
from rainfront.gauges.gridding import Gridder
from rainfront.grid import Grid
from rainfront.observations import Station
from tests.support import real_data

GRID = Grid(x_first=106, y_first=26, dx=0.09, dy=0.09, columns=30, rows=7)
COARSE = GRID.model_copy(update={"dx": 0.125, "dy": 0.125})
REACH_KM = 25


def network(seed, count=25):
    random = np.random.default_rng(seed)
    lat, lon = random.uniform(26, 26.5, count), random.uniform(106, 107, count)
    return tuple(map(Station, map(str, range(count)), lat, lon)), random.gamma(1, 5, count)


def east_of_first_cell(*distances_km):
    sphere = Geod(a=6371e3, f=0)
    places = [sphere.fwd(GRID.x_first, GRID.y_first, 90, 1000 * km) for km in distances_km]
    return tuple(Station(str(n), lat, lon) for n, (lon, lat, _) in enumerate(places))


def test_lone_gauges_weigh_by_the_inverse_cube_of_their_distance_even_beyond_the_reach():
    km, rates = np.array([4.0, 18.0, 32.0]), np.array([0.0, 10.0, 100.0])
    field = Gridder(GRID, east_of_first_cell(*km), REACH_KM)(rates)
    expected = np.average(rates, weights=(km**2 + 1.25**2) ** -1.5)
    assert field[0, 0] == pytest.approx(expected, rel=2e-3)


def test_ten_gauges_at_one_place_weigh_as_one():
    alone = Gridder(GRID, east_of_first_cell(5, 30), REACH_KM)(np.array([8.0, 1.0]))
    crowd = Gridder(GRID, east_of_first_cell(5, *[30] * 10), REACH_KM)(np.array([8.0] + [1] * 10))
    np.testing.assert_allclose(crowd, alone, rtol=1e-6)


@pytest.mark.parametrize("apart_km", np.arange(0, 9, 0.5))
def test_two_gauges_weigh_the_same_however_many_boxes_they_share(apart_km):
    gridder = Gridder(GRID, east_of_first_cell(-apart_km / 2, apart_km / 2), REACH_KM)
    assert gridder(np.array([2.0, 4.0]))[0, 0] == pytest.approx(3)


@pytest.mark.parametrize("grid", [GRID, COARSE])
def test_a_cell_is_known_only_while_a_gauge_within_the_reach_reports(grid):
    gridder = Gridder(grid, east_of_first_cell(24.9, 25.1), REACH_KM)
    assert gridder(np.array([0.0, np.nan]))[0, 0] == 0
    assert np.isnan(gridder(np.array([np.nan, 5.0]))[0, 0])


def test_no_stations_give_an_unknown_field():
    assert np.isnan(Gridder(GRID, (), REACH_KM)(np.empty(0))).all()


@given(st.integers(0, 10**6), st.floats(1, 200))
def test_cells_lie_between_the_lowest_and_the_highest_gauge(seed, reach_km):
    stations, rates = network(seed)
    rates = rates.astype(np.float32)
    field = Gridder(GRID, stations, reach_km)(rates)
    assert not ((field < rates.min()) | (field > rates.max())).any()


def test_a_network_built_in_several_blocks_keeps_its_stations_in_order():
    stations, rates = network(3, count=700)
    backwards = Gridder(GRID, stations[::-1], REACH_KM)(rates[::-1])
    np.testing.assert_allclose(Gridder(GRID, stations, REACH_KM)(rates), backwards, rtol=1e-6)


def test_singapore_is_gridded_better_than_by_inverse_distance_and_keeps_its_storms():
    rmse_mm, kept = report_gridding("Singapore", [read_wet_hours(real_data("gauges/singapore.nc"))])
    assert rmse_mm[0] < rmse_mm[1]
    assert kept[0] > kept[1]


@given(st.integers(0, 10**6))
def test_a_silent_station_is_as_if_it_were_not_there_in_any_order(seed):
    stations, rates = network(seed)
    kept = np.random.default_rng(seed).permutation(len(stations))[:10]
    with_silent = np.where(np.isin(np.arange(len(stations)), kept), rates, np.nan)
    without = Gridder(GRID, tuple(stations[n] for n in kept), REACH_KM)(rates[kept])
    np.testing.assert_array_equal(Gridder(GRID, stations, REACH_KM)(with_silent), without)


def test_even_rain_stays_even_and_a_cell_far_from_every_gauge_is_unknown():
    stations, rates = network(1)
    field = Gridder(GRID, stations, REACH_KM)(np.full_like(rates, 3))
    assert (field[:, 2:8] == 3).all()
    assert np.isnan(field[:, 15:]).all()


def test_gauges_at_one_place_are_averaged_and_a_line_of_them_is_enough():
    twins = (Station("a", 26.2, 106.2), Station("b", 26.2, 106.2))
    assert Gridder(GRID, twins, REACH_KM)(np.array([2.0, 4.0]))[2, 2] == 3
    line = tuple(Station(str(n), 26.2, 106.1 + n / 10) for n in range(3))
    field = Gridder(GRID, line, REACH_KM)(np.array([1.0, 2.0, 3.0]))[1:4, 1:4]
    assert ((field >= 1) & (field <= 3)).all()


def test_many_frames_at_once_equal_one_at_a_time():
    stations, rates = network(2)
    frames = np.stack([rates, np.where(rates > 3, np.nan, rates), np.full_like(rates, np.nan)])
    gridder = Gridder(GRID, stations, REACH_KM)
    np.testing.assert_array_equal(gridder(frames), [gridder(frame) for frame in frames])
    assert np.isnan(gridder(frames)[2]).all()


def test_a_gauge_reaches_across_the_antimeridian():
    grid = Grid(x_first=179.9, y_first=-17, dx=0.1, dy=0.1, columns=3, rows=1)
    assert (Gridder(grid, (Station("a", -17, -179.95),), REACH_KM)(np.ones(1)) == 1).all()


def test_too_many_weights_are_refused_before_they_fill_the_memory():
    fine = Grid(x_first=106.4, y_first=26.2, dx=0.0002, dy=0.0002, columns=300, rows=300)
    with pytest.raises(TooLargeError, match="larger cells"):
        Gridder(fine, network(0, count=2000)[0], reach_km=200)

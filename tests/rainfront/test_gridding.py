import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from rainfront.errors import TooLargeError
from rainfront.grid import Grid
from rainfront.gridding import Gridder
from rainfront.observations import Station

GRID = Grid(x_first=106, y_first=26, dx=0.1, dy=0.1, columns=30, rows=6)
REACH_KM = 25


def network(seed, count=25):
    random = np.random.default_rng(seed)
    lat, lon = random.uniform(26, 26.5, count), random.uniform(106, 107, count)
    return tuple(map(Station, map(str, range(count)), lat, lon)), random.gamma(1, 5, count)


def test_cells_match_a_weighted_mean_by_geodesic_distance():
    stations, rates = network(0)
    field = Gridder(GRID, stations, REACH_KM)(rates)
    for row, column in [(0, 0), (3, 4), (5, 9)]:
        sphere = Geod(a=6371e3, f=0)
        km = np.array([sphere.inv(GRID.x[column], GRID.y[row], s.lon, s.lat)[2] for s in stations])
        km /= 1000
        weights = np.maximum(REACH_KM - km, 0) ** 2 / (km**2 + 1)
        assert field[row, column] == pytest.approx(np.average(rates, weights=weights), rel=1e-4)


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
    assert np.isnan(field[:, 13:]).all()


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

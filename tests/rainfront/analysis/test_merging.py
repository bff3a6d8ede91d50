import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.analysis_radar import Case, left_out_mm_h, merged_frames
from rainfront.analysis.merging import Pairs, at_stations, look_back_steps, merge
from rainfront.gauges.gridding import Gridder
from rainfront.grid import Grid
from rainfront.observations import Station

# 1 km cells. The gauges stand in the western 60 km, so the eastern edge is far from them all.
GRID = Grid(crs="EPSG:32632", x_first=4e5, y_first=56e5, dx=1000, dy=-1000, columns=130, rows=61)
FAR = np.s_[:, 110:]
STEP_MIN = 5
ONE_TIP_MM_H = 12


def stations_at(rows, columns):
    lon, lat = GRID.lon_lat(rows, columns)
    return tuple(map(Station, map(str, range(len(lon))), lat, lon))


STATIONS = stations_at(*(6 + 12 * np.indices((5, 5)).reshape(2, -1)))
MIDDLE, MIDDLE_CELL = 12, (30, 30)
GRIDDER = Gridder(GRID, STATIONS, 25)


def even(rate_mm_h):
    return np.full(GRID.shape, rate_mm_h, np.float32)


def steady(rates_mm_h):
    return np.full((look_back_steps(STEP_MIN), len(STATIONS)), rates_mm_h, float)


def showers(seed):
    random = np.random.default_rng(seed)
    waves = np.sin(np.indices(GRID.shape) / random.uniform(4, 12, (2, 1, 1))).sum(axis=0)
    return (15 * np.maximum(waves, 0)).astype(np.float32)


def merged(radar_mm_h, gauge_mm_h, stations=STATIONS):
    """The radar stands still over the look-back."""
    seen_mm_h = np.broadcast_to(at_stations(GRID, stations, radar_mm_h), gauge_mm_h.shape)
    gridder = GRIDDER if stations is STATIONS else Gridder(GRID, stations, 25)
    recent = Pairs(stations, STEP_MIN, gauge_mm_h, seen_mm_h)
    return merge(GRID, radar_mm_h, gridder(gauge_mm_h[-1]), recent)


def test_a_radar_that_agrees_with_the_gauges_is_left_as_it_is_peaks_and_all():
    radar = showers(0)
    radar[24, 24] = 150
    result = merged(radar, steady(at_stations(GRID, STATIONS, radar)))
    np.testing.assert_allclose(result, radar, atol=1e-4)


def test_a_radar_that_reads_low_is_raised_to_the_truth_between_the_gauges():
    truth = showers(1)
    result = merged(truth / 1.6, steady(at_stations(GRID, STATIONS, truth)))
    np.testing.assert_allclose(result[6:55, 6:55], truth[6:55, 6:55], rtol=0.01, atol=0.05)


def test_far_from_the_gauges_only_the_mean_field_bias_applies():
    gauge_mm, radar_mm = 25 * 16 / 4, 25 * 10 / 4
    result = merged(even(10), steady(16))
    np.testing.assert_allclose(result[FAR], 10 * (gauge_mm + 30) / (radar_mm + 30), rtol=1e-6)
    assert np.abs(np.diff(result)).max() < 0.2  # from 16 to 13.9 with no seam


def test_errors_of_opposite_sign_are_each_corrected_where_they_are():
    north = np.arange(len(STATIONS)) < 10
    result = merged(even(10), steady(np.where(north, 15, 7)))
    assert result[12, 24] > 13
    assert result[48, 24] < 8


@pytest.mark.parametrize(
    "gauges",
    [steady(0), steady(np.nan), steady([20, 20] + [np.nan] * 23)],
    ids=["dry", "silent", "two"],
)
def test_few_or_dry_gauges_leave_the_radar_as_it_is(gauges):
    np.testing.assert_array_equal(merged(showers(2), gauges), showers(2))


def test_a_lone_tip_changes_nothing_and_among_wet_gauges_gives_only_its_mean_rate():
    radar, gauges = even(0), steady(0)
    gauges[-1, MIDDLE] = ONE_TIP_MM_H
    assert merged(radar, gauges).max() == 0
    radar[:10], gauges[:, :5] = 8, 8
    assert 1 < merged(radar, gauges)[MIDDLE_CELL] <= ONE_TIP_MM_H / 3


def test_buckets_that_tip_in_turn_leave_even_rain_even():
    gauges = ONE_TIP_MM_H * (np.arange(len(STATIONS)) % 3 == np.arange(3)[:, None])
    np.testing.assert_allclose(merged(even(4), gauges.astype(float)), 4, rtol=1e-5)


def test_a_blocked_gauge_takes_at_most_half_of_the_rain():
    stations = stations_at([5, 30, 55, 30], [5, 5, 5, 100])
    result = merged(even(20), np.full((3, 4), [20.0, 20, 20, 0]), stations)
    assert result[30, 100] == pytest.approx(20 * (15 + 30) / (20 + 30) / 2)


def test_rain_that_the_radar_misses_is_added_only_while_the_gauges_report_it():
    gauges = steady(10)
    assert merged(even(0), gauges)[MIDDLE_CELL] == pytest.approx(10, rel=0.01)
    gauges[-1] = 0
    assert merged(even(0), gauges).max() == 0


def test_gauges_fill_a_gap_in_the_radar_as_far_as_they_reach():
    radar = even(5)
    radar[:, 40:] = np.nan
    result = merged(radar, steady(7))
    assert (result[:, 40:70] == 7).all()
    assert np.isnan(result[FAR]).all()


def test_steps_that_only_one_source_saw_are_no_evidence():
    gauges, seen = steady(6), steady(6)
    gauges[0], seen[0] = 90, np.nan
    gauges[1], seen[1] = np.nan, 90
    result = merge(GRID, even(6), GRIDDER(gauges[-1]), Pairs(STATIONS, STEP_MIN, gauges, seen))
    np.testing.assert_allclose(result, 6, rtol=1e-5)


def test_a_station_off_the_grid_has_no_radar():
    seen = at_stations(GRID, stations_at([3, -5], [7, 7]), np.stack([showers(3), even(1)]))
    np.testing.assert_array_equal(seen, [[showers(3)[3, 7], np.nan], [1, np.nan]])


def test_gauges_at_one_place_or_in_a_line_are_enough():
    for stations in stations_at([30] * 3, [30] * 3), stations_at([30] * 3, [20, 30, 40]):
        result = merged(even(10), np.full((3, 3), 14.0), stations)
        assert result[MIDDLE_CELL] == pytest.approx(14, rel=0.01)


def wild_gauges(random):
    gauges = random.gamma(0.3, random.choice([1, 30, 1000]), steady(0).shape)
    return np.where(random.random(gauges.shape) < 0.2, np.nan, gauges)


@given(st.integers(0, 10**6))
def test_whatever_the_gauges_say_the_result_is_bounded_and_the_inputs_untouched(seed):
    radar, gauges = showers(seed), wild_gauges(np.random.default_rng(seed))
    result = merged(radar, gauges)
    np.testing.assert_array_equal(radar, showers(seed))
    assert result.dtype == np.float32
    assert (result >= radar / 4.001).all()
    assert (result <= 1.001 * (6 * radar + np.nan_to_num(GRIDDER(gauges[-1])))).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_silent_station_is_as_if_it_were_not_there_in_any_order(seed):
    random = np.random.default_rng(seed)
    gauges, kept = wild_gauges(random), random.permutation(len(STATIONS))[:12]
    with_silent = np.where(np.isin(np.arange(len(STATIONS)), kept), gauges, np.nan)
    without = merged(showers(seed), gauges[:, kept], tuple(STATIONS[n] for n in kept))
    np.testing.assert_array_equal(merged(showers(seed), with_silent), without)


def test_the_leave_one_out_study_on_tiles_matches_the_full_grid():
    radar = np.stack([showers(seed) for seed in range(3)])
    gauges = wild_gauges(np.random.default_rng(0))
    estimates = left_out_mm_h(Case(GRID, STATIONS, radar, gauges))
    gauges[:, MIDDLE] = np.nan
    full = merged_frames(Case(GRID, STATIONS, radar, gauges), at_stations(GRID, STATIONS, radar))
    np.testing.assert_allclose(estimates[:, MIDDLE], full[:, *MIDDLE_CELL], rtol=1e-4)

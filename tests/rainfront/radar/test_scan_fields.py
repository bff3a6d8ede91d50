from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scan_fields import cleaning, interpolation, wettest_scans
from rainfront.domain import make_domain
from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.radar.scan_fields import lookback_s, scan_field
from tests.support import real_data

GRID = Grid(crs="EPSG:32632", x_first=5e5, y_first=5e6, dx=1000, dy=1000, columns=120, rows=60)
DOMAIN = make_domain("test", grid=GRID, step_min=6)
ROW, COLUMN = np.indices(GRID.shape)


def scan(minute, rates, period_min=5, **others):
    rates = np.broadcast_to(rates, GRID.shape).astype(np.float32)
    return Scan(GRID, 60 * minute, 60 * period_min, rates, **others)


def storm(minute):
    """Moves east at 72 km/h."""
    return 40 * np.exp(-((ROW - 30) ** 2 + (COLUMN - 25 - 1.2 * minute) ** 2) / 18)


def test_a_clean_scan_of_the_step_passes_untouched():
    exact = scan(12, storm(0), 6)
    assert scan_field(DOMAIN, 720, [scan(11, 1, 6), exact, scan(13, 1, 6)]) is exact.rates_mm_h
    assert lookback_s([exact]) == 0 < lookback_s([replace(exact, needs_cleaning=True)]) <= 3600


def test_too_little_of_a_step_is_nothing():
    for scans in [], [scan(20, 1)], [scan(24, np.nan, 6)], [scan(20, np.nan), scan(25, np.nan)]:
        assert scan_field(DOMAIN, 24 * 60, scans) is None


def test_a_moving_storm_is_put_where_it_was_during_the_step():
    scans = [scan(minute, storm(minute - 2.5)) for minute in range(5, 35, 5)]
    for tick_min in range(6, 36, 6):
        minutes = np.arange(tick_min - 6, tick_min) + 0.5
        truth = np.mean([storm(minute) for minute in minutes], axis=0)
        blend = np.mean([scans[int(minute // 5)].rates_mm_h for minute in minutes], axis=0)
        field = scan_field(DOMAIN, 60 * tick_min, scans)
        assert np.abs(field - truth).max() < 0.3 * np.abs(blend - truth).max()
        assert field.sum() == pytest.approx(truth.sum(), rel=0.01)


def test_moving_neither_makes_nor_fills_unknown_cells():
    hole = np.where(np.hypot(ROW - 30, COLUMN - 48) < 4, np.nan, 0)
    field = scan_field(DOMAIN, 18 * 60, [scan(minute, storm(minute) + hole) for minute in (15, 20)])
    np.testing.assert_array_equal(np.isnan(field), np.isnan(hole))


def test_gridded_gauges_are_blended_without_motion():
    scans = [scan(minute, storm(minute), observed_by="gauges") for minute in (15, 20)]
    blend = (storm(15) + storm(20)) / 2
    np.testing.assert_allclose(scan_field(DOMAIN, 18 * 60, scans), blend, atol=1e-5)


def test_a_mosaic_fills_gaps_and_has_no_seam():
    west = scan(6, np.where(COLUMN < 70, 4, np.nan), 6, source="west")
    east = [scan(m, np.where((COLUMN >= 30) & (COLUMN < 110), 6, np.nan), 2) for m in (2, 4, 6)]
    row = scan_field(DOMAIN, 360, [west, *east])[30]
    assert (row[:30] == 4).all() and (row[70:110] == 6).all() and np.isnan(row[110:]).all()
    assert np.diff(row[:110]).min() >= 0 and np.diff(row[:110]).max() < 0.1


def test_radars_that_agree_are_not_counted_twice():
    scans = [scan(6, storm(0), 6, source=name) for name in "abc"]
    np.testing.assert_array_equal(scan_field(DOMAIN, 360, scans), scans[0].rates_mm_h)


def test_clutter_goes_only_from_marked_scans():
    tower = 30 * ((ROW == 5) & (COLUMN // 2 == 5))
    for marked, expected in (True, 0), (False, 30):
        scans = [scan(m, storm(m) + tower, 6, needs_cleaning=marked) for m in range(6, 42, 6)]
        field = scan_field(DOMAIN, 36 * 60, scans)
        assert field[5, 10] == pytest.approx(expected, abs=1e-6) and field.max() > 39


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.randoms(use_true_random=True), st.sampled_from(range(42, 72, 6)))
def test_neither_order_nor_other_scans_matter(random, tick_min):
    tower = 30 * ((ROW == 5) & (COLUMN == 5))
    scans = [
        scan(minute, bias * storm(minute) + tower, period, source=name, needs_cleaning=name == "a")
        for name, period, bias in (("a", 5, 1), ("b", 4, 1.3), ("b", 4, 0.9), ("c", 6, 0.7))
        for minute in range(period, 85, period)
    ]
    first_s = 60 * tick_min - DOMAIN.step_s - lookback_s(scans)
    needed = [each for each in scans if first_s < each.time <= 60 * (tick_min + 6)]
    random.shuffle(scans)
    fields = (scan_field(DOMAIN, 60 * tick_min, each) for each in (scans, needed))
    np.testing.assert_array_equal(*fields)


@pytest.mark.parametrize("name", ["train/texas_20190610", "test/germany_20180519"])
def test_real_rain_is_placed_better_than_by_blending_and_is_not_cleaned_away(name):
    scans = wettest_scans(real_data(f"radar/{name}.nc"))
    error, volume = interpolation(scans, snapshots=True)
    assert error < 0.9 and volume == pytest.approx(1, abs=0.005)
    speckle, clutter, planted = cleaning(scans)
    assert speckle + clutter < 0.001 and planted > 0.75

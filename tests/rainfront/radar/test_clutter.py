from dataclasses import replace

import numpy as np
import pytest

from rainfront.grid import Grid
from rainfront.observations import Scan
from rainfront.radar.clutter import (
    LOOKBACK_S,
    remove_speckle,
    speckle_cells,
    without_standing_clutter,
)

ROW, COLUMN = np.indices((41, 41)) - 20
RADIUS = np.hypot(ROW, COLUMN)
TOWER = 30.0 * (np.isin(ROW, [0, 1]) & np.isin(COLUMN, [0, 1]))


def grid(cell_km):
    cell = {"dx": 1000 * cell_km, "dy": 1000 * cell_km}
    return Grid(crs="EPSG:32632", x_first=5e5, y_first=5e6, columns=41, rows=41, **cell)


def scans(fields, cell_km=1):
    return [
        Scan(grid(cell_km), 300 * number, 300, np.float32(field), source="a")
        for number, field in enumerate(fields)
    ]


def cleaned_last(series):
    return without_standing_clutter(series[-1], series)


def test_speckle_goes_and_showers_and_unknown_cells_stay():
    rain = np.zeros((7, 7), np.float32)
    rain[:2, :2], rain[6, 0] = 3, np.nan
    expected = rain.copy()
    rain[4, 4] = rain[5, 5] = rain[0, 6] = 50
    remove_speckle(rain, speckle_cells(grid(1)))
    np.testing.assert_array_equal(rain, expected)


def test_a_coarse_cell_is_never_speckle():
    assert [speckle_cells(grid(km)) for km in (0.25, 1, 2, 3)] == [3, 3, 1, 0]


@pytest.mark.parametrize("cell_km", [0.5, 1, 2])
@pytest.mark.parametrize("rain_mm_h", [0, 1])
@pytest.mark.parametrize("shift", [0, -20])
def test_clutter_is_lowered_to_the_rain_around_it(cell_km, rain_mm_h, shift):
    tower = np.roll(TOWER, shift, 0)
    series = scans([tower * strength + rain_mm_h for strength in (1, 2, 0.5, 1, 3)], cell_km)
    np.testing.assert_allclose(cleaned_last(series), rain_mm_h)
    assert series[-1].rates_mm_h.max() >= 90


def test_a_storm_that_passes_over_clutter_keeps_its_rain():
    storm = 80 * np.exp(-(RADIUS**2) / 50)
    np.testing.assert_allclose(cleaned_last(scans([TOWER] * 6 + [storm + TOWER])), storm, rtol=0.1)


@pytest.mark.parametrize("cell_km", [1, 2, 12])
@pytest.mark.parametrize(
    "storm",
    [
        lambda km: 100 * np.exp(-((RADIUS * km / 1.5) ** 2) / 2),
        lambda km: 100 * np.exp(-((RADIUS * km / 6) ** 2) / 2),
        lambda km: 60 * (RADIUS * km <= 4),
        lambda km: 20 * (ROW == 0),
        lambda km: np.full(ROW.shape, 5),
        lambda km: np.random.default_rng(0).lognormal(0, 0.7, ROW.shape),
    ],
)
def test_rain_that_stands_still_survives(storm, cell_km):
    series = scans([storm(cell_km)] * 7, cell_km)
    np.testing.assert_array_equal(cleaned_last(series), series[-1].rates_mm_h)


def test_a_small_shower_that_moves_or_is_new_survives():
    for fields in [np.roll(TOWER, n, 1) for n in range(7)], [0 * TOWER] * 3 + [TOWER] * 4:
        assert cleaned_last(scans(fields)).sum() == TOWER.sum()


def test_only_the_same_source_in_the_lookback_counts():
    series = scans([TOWER] * 7)
    scan, dry = series[-1], np.float32(0 * TOWER)
    assert without_standing_clutter(scan, series[-4:]).any()
    assert without_standing_clutter(scan, [replace(s, source="b") for s in series]).any()
    outside = [replace(scan, time=scan.time + s, rates_mm_h=dry) for s in (1, -LOOKBACK_S - 1)]
    assert not without_standing_clutter(scan, outside + series).any()


def test_a_scan_that_the_radar_missed_does_not_bring_clutter_back():
    assert not cleaned_last(scans([TOWER] * 3 + [np.nan * TOWER] + [TOWER] * 3)).any()


def test_clutter_amid_unknown_cells_is_not_made_dry():
    series = scans([TOWER] * 6 + [np.where(TOWER > 0, TOWER, np.nan)])
    assert np.isnan(cleaned_last(series)).all()

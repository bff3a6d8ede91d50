from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from rainfront.domain import PRESETS
from rainfront.flow.motion import estimate_motion
from rainfront.grid import Grid
from tests.moving_rain import blob, east_north_km, flat_grid, frames_of, moving_blob

GRID = flat_grid(160, 200)
FAR_NORTH = Grid(x_first=10, y_first=66, dx=0.02, dy=-0.02, columns=260, rows=90)


def east_north_km_h(past, east_km=0, north_km=0):
    """The estimated velocity at the node nearest to a place."""
    grid, motion = past.grid, estimate_motion(past)
    east, north = east_north_km(grid)
    cell = np.unravel_index(np.hypot(east - east_km, north - north_km).argmin(), grid.shape)
    node = tuple(np.array(cell) * motion.shape[:2] // grid.shape)
    return 60 * motion[node] * grid.cell_km[::-1] * np.sign([grid.dx, grid.dy])


@given(st.integers(-90, 90), st.integers(-90, 90), st.sampled_from([1, 2, 5, 6, 10, 15]))
def test_a_blob_is_tracked_at_any_velocity_and_step(east, north, step_min):
    past = moving_blob(GRID, east, north, step_min=step_min)
    assert east_north_km_h(past) == pytest.approx((east, north), abs=2)


@pytest.mark.parametrize(
    ("grid", "radius_km", "observed_by"),
    [
        (PRESETS["guizhou"]["grid"], 30, "gauges"),
        (PRESETS["guizhou"]["grid"], 30, "radar"),
        (FAR_NORTH, 8, "radar"),
        (FAR_NORTH.model_copy(update={"y_first": 64.22, "dy": 0.02}), 8, "radar"),
        (GRID, 8, "gauges"),
        (GRID, 2, "radar"),
        (flat_grid(160, 160, km=0.25), 2, "radar"),
        (flat_grid(64, 64), 4, "both"),
    ],
)
def test_the_velocity_is_the_same_on_any_grid(grid, radius_km, observed_by):
    past = moving_blob(grid, 30, -18, step_min=6, radius_km=radius_km, observed_by=observed_by)
    assert east_north_km_h(past) == pytest.approx((30, -18), abs=2)


def test_weak_and_strong_rain_have_the_same_motion():
    weak, strong = (estimate_motion(moving_blob(GRID, 40, 10, peak_mm_h=p)) for p in (0.5, 80))
    np.testing.assert_allclose(weak, strong, atol=1e-3)


@pytest.mark.parametrize("wet", ["000", "1", "111", "001", "100", "??1", "???"])
def test_there_is_no_motion_without_rain_that_moves(wet):
    fields = {"0": np.zeros(GRID.shape), "1": blob(GRID, 9, 4), "?": np.full(GRID.shape, np.nan)}
    motion = estimate_motion(frames_of(GRID, [fields[each] for each in wet]))
    np.testing.assert_allclose(motion, 0, atol=1e-6)


@pytest.mark.parametrize("south_km", [25, 50])
def test_a_new_cell_does_not_turn_the_motion(south_km):
    past = moving_blob(GRID, 40, 0, radius_km=5)
    past.rates_mm_h[-1] += blob(GRID, 0, -south_km, radius_km=5)
    assert east_north_km_h(past) == pytest.approx((40, 0), abs=4)
    assert east_north_km_h(past, 0, -south_km) == pytest.approx((40, 0), abs=4)


def test_distant_storms_keep_their_own_motion():
    grid = flat_grid(100, 300, km=2)
    hours = np.arange(-5, 1) / 12
    past = frames_of(grid, [blob(grid, -200, 30 * h) + blob(grid, 200, -30 * h) for h in hours])
    assert east_north_km_h(past, -200) == pytest.approx((0, 30), abs=2)
    assert east_north_km_h(past, 200) == pytest.approx((0, -30), abs=2)


def test_edges_of_coverage_and_clutter_holes_are_not_tracked():
    random = np.random.default_rng(1)
    texture = ndimage.gaussian_filter(random.normal(size=GRID.shape), 6, mode="wrap")
    rain = 5 * np.exp(0.5 * texture / texture.std())
    past = frames_of(GRID, [np.roll(rain, 4 * step, axis=1) for step in range(6)])
    past.rates_mm_h[:, np.hypot(*east_north_km(GRID)) > 60] = np.nan
    past.rates_mm_h[:, random.random(GRID.shape) < 0.05] = np.nan
    for place in [(0, 0), (-55, 0), (55, 0), (0, 55)]:
        assert east_north_km_h(past, *place) == pytest.approx((48, 0), abs=3)


@pytest.mark.parametrize("missing", [[-1], [-2, -3], [-1, -3, -5], range(10)])
def test_missing_frames_do_not_change_the_speed(missing):
    past = moving_blob(GRID, 40, 20)
    past.rates_mm_h[list(missing)] = np.nan
    assert east_north_km_h(past) == pytest.approx((40, 20), abs=2)


def test_flickering_gauges_are_not_taken_for_fast_rain():
    grid = flat_grid(40, 40, km=5)
    tips = np.random.default_rng(1).random((10, *grid.shape)) < 0.01
    past = frames_of(grid, ndimage.gaussian_filter(100.0 * tips, (0, 1, 1)), step_min=6)
    as_radar, as_gauges = (
        np.abs(estimate_motion(replace(past, observed_by=kind))).mean() * 5 * 60
        for kind in ("radar", "gauges")
    )
    assert as_gauges < 5 < as_radar


def test_the_tips_of_an_even_drizzle_show_no_motion():
    phases = np.random.default_rng(0).integers(4, size=(9, 9))
    tips = [ndimage.zoom(1.0 * (phases == step % 4), 2, order=1) for step in range(12)]
    assert not estimate_motion(frames_of(flat_grid(18, 18), tips, observed_by="gauges")).any()

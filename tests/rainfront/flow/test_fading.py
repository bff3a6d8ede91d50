from itertools import islice

import numpy as np
import pytest
from scipy import ndimage

from rainfront.flow.fading import fade, unexplained_change
from tests.moving_rain import blob, flat_grid

GRID = flat_grid(120, 240)


def two_hours(field, cells_per_min):
    return np.array(list(islice(fade(field, np.full(2, cells_per_min), 5), 24)))


def test_small_cells_fade_before_large_areas_and_the_volume_stays():
    field = blob(GRID, -60, radius_km=2) + blob(GRID, 50, radius_km=18)
    faded = two_hours(field, 0.1)
    assert (np.diff(faded[:, :, :100].max(axis=(1, 2))) < 0).all()
    assert faded[-1, :, :100].max() < 0.2 * faded[-1, :, 100:].max()
    np.testing.assert_allclose(faded.sum(axis=(1, 2)), field.sum(), rtol=0.02)


def test_half_of_the_peak_that_a_blur_loses_is_put_back():
    field = blob(GRID, radius_km=6)
    halfway = (field.max() + ndimage.gaussian_filter(field, 6).max()) / 2
    assert two_hours(field, 0.05)[-1].max() == pytest.approx(halfway, rel=0.03)


def test_nothing_fades_without_spread():
    field = np.random.default_rng(1).exponential(size=(30, 40)).astype(np.float32)
    field[3:9, 5] = np.nan
    np.testing.assert_allclose(two_hours(field, 0)[-1], field, rtol=1e-5)


def test_change_runs_from_equal_to_disjoint_and_ignores_unknown_cells():
    assert unexplained_change(np.array([1, 4, np.nan]), np.array([1, 4, 9.0])) == 0
    assert unexplained_change(np.array([0, 4.0]), np.array([9, 0.0])) == 1
    assert unexplained_change(np.zeros(2), np.zeros(2)) == 0

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from rainfront.flow.advection import advect, origins, sample
from tests.moving_rain import blob, centre_km, flat_grid

FIELDS = arrays(
    np.float32,
    array_shapes(min_dims=2, max_dims=2, max_side=12),
    elements=st.just(np.nan) | st.integers(0, 200).map(float),
)


def uniform(columns_per_min, rows_per_min):
    return np.array([[[columns_per_min, rows_per_min]]], np.float32)


@given(FIELDS, st.integers(-4, 4), st.integers(-4, 4))
def test_a_shift_by_whole_cells_is_exact_and_unknown_neither_grows_nor_shrinks(field, across, down):
    rows, columns = field.shape
    padded = np.pad(field, 4, constant_values=np.nan)
    expected = padded[4 - down : 4 - down + rows, 4 - across : 4 - across + columns]
    np.testing.assert_allclose(advect(field, uniform(across / 8, down / 8), 8), expected, atol=1e-4)


@given(FIELDS, st.floats(-0.4, 0.4), st.floats(-0.4, 0.4))
def test_a_shift_of_under_half_a_cell_leaves_the_same_cells_known(field, across, down):
    moved = advect(field, uniform(across, down), 1)
    np.testing.assert_array_equal(np.isnan(moved), np.isnan(field))


@pytest.mark.parametrize("minutes", [5, -5, 45])
def test_a_fractional_shift_agrees_with_scipy(minutes):
    field = np.random.default_rng(1).random((40, 50), np.float32)
    expected = ndimage.shift(field, (-0.15 * minutes, 0.25 * minutes), order=1, cval=np.nan)
    inside = np.isfinite(expected)
    moved = advect(field, uniform(0.25, -0.15), minutes)
    np.testing.assert_allclose(moved[inside], expected[inside], atol=1e-4)


@pytest.mark.parametrize("steps", [1, 24])
def test_rain_follows_a_curved_path_on_a_coarse_mesh(steps):
    grid = flat_grid(120, 160)
    rows, columns = np.indices((15, 16))
    down, across = (rows - 7) * 8, (columns - 7.5) * 10
    quarter_turn_in_2_h = np.stack([down, -across], axis=-1) * np.pi / 2 / 120
    offsets = origins(quarter_turn_in_2_h.astype(np.float32), grid.shape, 120 / steps)
    moved = sample(blob(grid, 30, 0, radius_km=4), next(islice(offsets, steps - 1, None)))
    assert centre_km(grid, moved) == pytest.approx((0, 30), abs=0.5)
    assert np.nanmax(moved) == pytest.approx(20, rel=0.05)

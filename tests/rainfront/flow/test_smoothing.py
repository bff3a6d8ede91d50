import numpy as np
import pytest
from scipy import ndimage

from rainfront.flow.smoothing import blur, blur_known, mean_known, shrink_known
from tests.moving_rain import blob, flat_grid


@pytest.mark.parametrize("sigma_cells", [(1, 2), (12, 5), (0, 0)])
def test_blur_agrees_with_scipy(sigma_cells):
    field = blob(flat_grid(101, 131), 10, -5)
    expected = ndimage.gaussian_filter(field, sigma_cells, mode="constant")
    blurred = blur(field, np.array(sigma_cells, float))
    np.testing.assert_allclose(blurred, expected, atol=0.06 * expected.max())


@pytest.mark.parametrize("sigma_cells", [0.0, 1.0, 9.0, 500.0])
def test_even_rain_stays_even_up_to_the_edge_of_coverage(sigma_cells):
    field = np.where(np.random.default_rng(1).random((30, 40)) < 0.3, np.nan, 5).astype(np.float32)
    field[:, :15] = np.nan
    np.testing.assert_allclose(blur_known(field, np.full(2, sigma_cells)), field, rtol=1e-4)


def test_a_coarse_cell_needs_half_of_its_area_known():
    field = np.array([[2, 4, 9, np.nan], [np.nan] * 4], np.float32)
    np.testing.assert_array_equal(shrink_known(field, (1, 2)), [[3, np.nan]])


def test_an_unknown_value_does_not_count_as_dry_in_a_mean():
    first, second = np.array([[[1, np.nan, np.nan]], [[5, 5, np.nan]]], np.float32)
    np.testing.assert_array_equal(mean_known([(first, 3), (second, 1)]), [[2, 5, np.nan]])

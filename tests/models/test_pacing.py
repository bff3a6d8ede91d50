import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from models.pacing import hourly_means, pace


@given(st.integers(0, 2**32), st.sampled_from([1, 5, 6, 15, 30]), st.integers(1, 4))
def test_paced_rates_have_the_totals_and_keep_their_gaps(seed, step_min, half_hours):
    random = np.random.default_rng(seed)
    rates = random.lognormal(0, 2, (30 * half_hours // step_min, 3, 4)).astype(np.float32)
    rates[1:, 0, 0] = np.nan
    wanted = random.lognormal(0, 2, hourly_means(rates, step_min).shape).astype(np.float32)
    wanted[:, 1] = wanted[1:, 0, 0] = 0
    paced = rates.copy()
    pace(paced, wanted, step_min)
    np.testing.assert_allclose(hourly_means(paced, step_min), wanted, rtol=1e-3)
    np.testing.assert_array_equal(np.isnan(paced), np.isnan(rates))
    assert np.nanmin(paced) >= 0


@given(st.floats(0.5, 3), st.floats(0.5, 2))
def test_even_rain_starts_as_it_is_and_does_not_jump_at_the_hour(first, ratio):
    rates = np.ones((24, 1, 1), np.float32)
    pace(rates, np.float32([first, first * ratio])[:, None, None], 5)
    assert 0.8 < rates[0] < 1.35
    assert 0.87 < rates[12] / rates[11] < 1.15


def test_a_dry_hour_stays_dry():
    rates = np.float32([0, 0, 1, 1])[:, None, None]
    pace(rates, np.float32([3, 2])[:, None, None], 30)
    assert hourly_means(rates, 30).ravel().round(4).tolist() == [0, 2]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from models.extrapolation import OpticalFlow, Persistence
from rainfront.domain import PRESETS
from tests.moving_rain import blob, centre_km, east_north_km, flat_grid, frames_of, moving_blob

pytestmark = pytest.mark.filterwarnings("error")

GRID = flat_grid(120, 240)
GUIZHOU = PRESETS["guizhou"]["grid"]
predict = OpticalFlow().predict
any_source = pytest.mark.parametrize("observed_by", ["radar", "gauges"])
any_forecaster = pytest.mark.parametrize("forecaster", [Persistence(), OpticalFlow()])


def test_persistence_repeats_the_last_frame_and_no_older_one():
    past = moving_blob(GRID, 40, 0)
    past.rates_mm_h[-1, :50] = np.nan
    np.testing.assert_array_equal(Persistence().predict(past, 3), [past.rates_mm_h[-1]] * 3)


@any_source
@pytest.mark.parametrize("peak_mm_h", [0.5, 80])
@pytest.mark.parametrize(("grid", "radius_km"), [(GRID, 6), (GUIZHOU, 40)])
def test_a_steady_blob_arrives_on_time_with_its_peak(grid, radius_km, peak_mm_h, observed_by):
    shape = {"radius_km": radius_km, "peak_mm_h": peak_mm_h}
    past = moving_blob(grid, 36, -12, step_min=6, observed_by=observed_by, **shape)
    forecast = predict(past, 20)
    assert forecast.shape == (20, *grid.shape)
    assert centre_km(grid, forecast[9]) == pytest.approx((36, -12), abs=2)
    assert centre_km(grid, forecast[19]) == pytest.approx((72, -24), abs=4)
    np.testing.assert_allclose(np.nanmax(forecast, axis=(1, 2)), peak_mm_h, rtol=0.08)


@any_source
def test_still_rain_stays_put_and_unknown_does_not_creep_into_it(observed_by):
    field = blob(GRID, 20, 10) + 1
    field[60:70, 130:150] = field[::7, ::9] = np.nan
    forecast = predict(frames_of(GRID, [field] * 12, observed_by=observed_by), 24)
    np.testing.assert_allclose(forecast, [field] * 24, rtol=1e-4)


@any_source
@any_forecaster
def test_dry_frames_give_a_dry_forecast(forecaster, observed_by):
    past = frames_of(GUIZHOU, np.zeros((10, 41, 53)), 6, observed_by)
    np.testing.assert_array_equal(forecaster.predict(past, 20), np.zeros((20, 41, 53)))


@any_source
@any_forecaster
@pytest.mark.parametrize("strengths", [(0, 0, 1), (1, 0, 0)])
def test_a_mix_of_dry_and_wet_frames_gives_a_finite_forecast(forecaster, strengths, observed_by):
    fields = [strength * blob(GRID, 30, 5) for strength in strengths]
    forecast = forecaster.predict(frames_of(GRID, fields, observed_by=observed_by), 24)
    assert np.isfinite(forecast).all()
    if strengths[-1]:
        assert centre_km(GRID, forecast[-1]) == pytest.approx((30, 5), abs=1)


@pytest.mark.parametrize("noise", [0, 0.8], ids=["sharp", "fading"])
def test_rain_from_outside_the_observed_area_is_unknown(noise):
    past = moving_blob(GRID, 36, 0)
    past.rates_mm_h[:] *= 1 + noise * np.random.default_rng(1).uniform(-1, 1, (12, *GRID.shape))
    east_km = east_north_km(GRID)[0]
    past.rates_mm_h[:, east_km < -80] = np.nan
    in_an_hour, east_km = predict(past, 12)[-1, 10:-10], east_km[10:-10]
    assert np.isnan(in_an_hour[east_km < -80 + 33]).all()
    assert np.isfinite(in_an_hour[east_km > -80 + 39]).all()


@any_source
@pytest.mark.parametrize("lost", [np.s_[-1], np.s_[-3:], np.s_[-1, :, 118:], np.s_[-2:, 50:62]])
def test_gaps_in_the_last_frames_are_filled_with_rain_that_has_moved_on(lost, observed_by):
    past = moving_blob(GRID, 48, 0, observed_by=observed_by)
    past.rates_mm_h[lost] = np.nan
    in_half_an_hour = predict(past, 6)[-1]
    np.testing.assert_allclose(in_half_an_hour[20:-20, 80:], blob(GRID, 24)[20:-20, 80:], atol=2)


@any_source
@pytest.mark.parametrize(("age_min", "known"), [(15, True), (20, False)])
def test_rain_seen_over_18_minutes_ago_is_not_forecast(age_min, known, observed_by):
    past = frames_of(GRID, [blob(GRID)] * 12, observed_by=observed_by)
    past.rates_mm_h[-age_min // 5 :, :60] = np.nan
    forecast = predict(past, 2)
    assert (np.isfinite(forecast[:, :60]) == known).all()
    assert np.isfinite(forecast[:, 60:]).all()


def test_a_bucket_that_tips_now_and_then_is_steady_rain_not_a_shower_or_a_dry_spell():
    for phase in range(3):
        tips_mm_h = [10.0 * ((step + phase) % 3 == 0) for step in range(10)]
        fields = [np.full(GUIZHOU.shape, rate) for rate in tips_mm_h]
        forecast = predict(frames_of(GUIZHOU, fields, 6, "gauges"), 5)
        np.testing.assert_allclose(forecast, 10 / 3, rtol=0.4)


def test_rain_that_changes_as_it_moves_loses_its_detail_with_lead():
    past = moving_blob(GRID, 24, 0)
    past.rates_mm_h[:] *= np.random.default_rng(1).exponential(size=past.rates_mm_h.shape)
    forecast = predict(past, 24)
    roughness = np.nansum(np.abs(np.diff(forecast)), axis=(1, 2))
    assert roughness[-1] < roughness[0] / 5
    np.testing.assert_allclose(np.nansum(forecast[-1]), past.rates_mm_h[-1].sum(), rtol=0.15)


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 6), st.integers(1, 9), st.integers(1, 9)),
        elements=st.sampled_from([np.nan, 0, 1 / 64, 3, 2000]),
    ),
    st.sampled_from([0.1, 2, 50]),
    st.sampled_from([1, 6, 15, 60]),
    st.sampled_from(["radar", "gauges", "both"]),
)
def test_any_input_gives_a_repeatable_forecast_within_its_range(fields, km, step_min, observed_by):
    past = frames_of(flat_grid(*fields.shape[1:], km), fields, step_min, observed_by)
    forecast = predict(past, 8)
    assert (forecast.shape, forecast.dtype) == ((8, *past.grid.shape), np.float32)
    assert not (forecast < 0).any()
    assert not (forecast > np.nan_to_num(fields).max() * 1.001).any()
    assert forecast.tobytes() == predict(past, 8).tobytes()
    np.testing.assert_array_equal(past.rates_mm_h, fields)

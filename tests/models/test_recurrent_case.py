from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from models.card import Curve, Normalisation, View
from models.extrapolation import OpticalFlow
from models.recurrent_case import RecurrentCase
from tests.moving_rain import blob, flat_grid, flickering, frames_of, moving_blob

GRID = flat_grid(61, 83, km=2)
MOVING = View(moving=True, cell_km=4, step_min=20, past_steps=3)
PLAIN = View(past_steps=4)


def future_blob(step_min, growth_per_h=1):
    hours = np.arange(1, 60 // step_min + 1) * step_min / 60
    return np.array([blob(GRID, 30 * h, -12 * h) * growth_per_h**h for h in hours], np.float32)


def test_the_plain_view_is_the_frames_as_they_are():
    past, future = moving_blob(GRID, 30, -12), future_blob(5)
    case = RecurrentCase(PLAIN, past, 12)
    np.testing.assert_allclose(case.past, np.log1p(past.rates_mm_h[-4:]), atol=1e-6)
    np.testing.assert_allclose(case.rain(case.target(future)), future, atol=1e-4)


def test_frames_that_straddle_the_networks_steps_are_shared_by_their_minutes():
    past = frames_of(flat_grid(2, 2), np.multiply.outer([8, 4, 2, 1], np.ones((2, 2))), 15)
    view = View(step_min=20, past_steps=3, normalisation=Normalisation(kind="linear"))
    assert RecurrentCase(view, past, 8).past[:, 0, 0].tolist() == [7, 3, 1.25]


@pytest.mark.parametrize("step_min", [5, 6, 15])
def test_steady_rain_stands_still_in_the_moving_view(step_min):
    case = RecurrentCase(MOVING, moving_blob(GRID, 30, -12, step_min=step_min), 60 // step_min)
    steps = np.concatenate([case.past, case.target(future_blob(step_min))])
    assert steps.shape == (6, 31, 42)
    assert np.nanmax(np.abs(steps - case.past[-1])) < 0.1 * case.past.max()


@pytest.mark.parametrize("observed_by", ["radar", "gauges"])
def test_no_correction_is_optical_flow(observed_by):
    past = moving_blob(GRID, 30, -12, observed_by=observed_by)
    case = RecurrentCase(MOVING, past, 24)
    np.testing.assert_allclose(case.rain(case.guide), OpticalFlow().predict(past, 24), atol=1e-4)


def test_a_perfect_correction_gives_the_growth_that_optical_flow_misses():
    case, future = (
        RecurrentCase(MOVING, flickering(moving_blob(GRID, 30, -12)), 12),
        future_blob(5, growth_per_h=3),
    )
    corrected, plain = (
        np.nanmean(np.abs(case.rain(output) - future))
        for output in (np.nan_to_num(case.target(future)), case.guide)
    )
    assert corrected < 0.2 * plain


@pytest.mark.parametrize("view", [PLAIN, MOVING], ids=["plain", "moving"])
def test_unknown_cells_are_hidden_from_the_network_and_stay_unknown(view):
    seen = moving_blob(GRID, 0, 0)
    unseen = replace(seen, rates_mm_h=seen.rates_mm_h.copy())
    unseen.rates_mm_h[:, :, :9] = np.nan
    case = RecurrentCase(view, unseen, 12)
    np.testing.assert_allclose(case.past, RecurrentCase(view, seen, 12).past, atol=1e-3)
    output = np.ones((case.lead_steps, *case.past.shape[1:]), np.float32)
    forecast = case.rain(output)
    assert np.isnan(forecast[:, :, :9]).all()
    assert (forecast[:, :, 9:] >= 0).all()
    assert (forecast[:, 25:35, 36:46] > 0).all()
    assert np.isnan(case.target(seen.rates_mm_h)[:, :, :4]).all()


def test_a_gap_in_an_earlier_frame_does_not_look_like_growth():
    past = moving_blob(GRID, 0, 0)
    past.rates_mm_h[:-1, 25:35] = np.nan
    steps = RecurrentCase(PLAIN, past, 1).past
    np.testing.assert_array_equal(steps[0], steps[-1])


def test_each_hour_takes_its_own_calibration_with_no_jump_between():
    case = RecurrentCase(PLAIN, frames_of(flat_grid(2, 2), np.zeros((4, 2, 2))), 24)
    curves = [
        Curve(until_min=60, raw_mm_h=(1, 3), calibrated_mm_h=(0, 6)),
        Curve(until_min=120, raw_mm_h=(1,), calibrated_mm_h=(3,)),
    ]
    output = np.log1p(np.tile(np.float32([[0, 0.5], [2, 10]]), (24, 1, 1)))
    rates = case.rain(output, curves).reshape(24, 4)
    np.testing.assert_allclose(rates[:12].mean(0), [0, 0, 3, 20], rtol=1e-4)
    np.testing.assert_allclose(rates[12:].mean(0), [0, 1.5, 6, 30], rtol=1e-4)
    assert (rates[12, 2:] < 1.1 * rates[11, 2:]).all()


def test_rain_that_has_only_moved_is_neither_corrected_nor_calibrated():
    past = frames_of(GRID, np.full((12, *GRID.shape), 10))
    case, curve = (
        RecurrentCase(MOVING, past, 24),
        Curve(until_min=60, raw_mm_h=(1,), calibrated_mm_h=(2,)),
    )
    np.testing.assert_allclose(case.rain(case.guide + 1, [curve]), 10, rtol=1e-4)


def test_a_calibration_that_falls_is_refused():
    with pytest.raises(ValidationError, match="must rise"):
        Curve(until_min=60, raw_mm_h=(1, 2), calibrated_mm_h=(2, 1))


@given(st.sampled_from(["log", "linear"]), st.floats(0.1, 100), st.floats(0, 2000))
def test_normalisation_can_be_undone(kind, scale_mm_h, rate_mm_h):
    normalisation = Normalisation(kind=kind, scale_mm_h=scale_mm_h)
    values = normalisation.to_values(np.float32([rate_mm_h]))
    assert normalisation.to_rates(values) == pytest.approx(rate_mm_h, rel=1e-5, abs=1e-6)

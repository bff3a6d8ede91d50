"""Awkward input gives a whole forecast, with probabilities, from each method that comes ready."""

import numpy as np
import pytest

from models.run import make_forecast
from tests.moving_rain import blob, centre_km, flat_grid, flickering, frames_of, moving_blob

GRID = flat_grid(41, 53, km=4)
WET = blob(GRID, 20, 0, radius_km=12)

pytestmark = [
    pytest.mark.parametrize("observed_by", ["radar", "gauges"]),
    pytest.mark.parametrize(
        "model", ["persistence", "optical-flow", "predrnn", "samm-mim", "rainfront"]
    ),
]


def outputs(model, past):
    """The rates, and the probabilities of rates and of totals."""
    made = make_forecast(model, past, 20)
    assert (made.model, made.fallback_reason) == (model, None)
    found = made.frames.rates_mm_h, made.chances.rates, made.chances.totals
    assert [each.shape for each in found] == [(20, 41, 53), (20, 4, 41, 53), (2, 7, 41, 53)]
    return found


def history(strengths, observed_by):
    """After dry frames, which make up the hour that the networks need."""
    return frames_of(GRID, [n * WET for n in ([0] * 12 + strengths)[-12:]], 6, observed_by)


def test_dry_frames_give_no_rain_and_no_chance_of_it(model, observed_by):
    assert not any(each.any() for each in outputs(model, history([0, 0, 0], observed_by)))


@pytest.mark.parametrize("strengths", [[0, 0, 1], [1, 0, 0]], ids=["starts", "stops"])
def test_dry_and_wet_frames_give_finite_rain_and_probabilities(model, observed_by, strengths):
    rates_mm_h, *chances = outputs(model, history(strengths, observed_by))
    assert (rates_mm_h >= 0).all()
    assert all(((each >= 0) & (each <= 1)).all() for each in chances)


def test_still_rain_and_its_probability_stay_put(model, observed_by):
    rates_mm_h, of_rates, of_totals = found = outputs(model, history([1] * 12, observed_by))
    assert all(np.isfinite(each).all() for each in found)
    for field in rates_mm_h[-1], of_rates[-1, 1], of_totals[-1, 1]:
        assert centre_km(GRID, field) == pytest.approx((20, 0), abs=4)


def test_a_forecast_does_not_depend_on_the_one_before(model, observed_by):
    past = flickering(moving_blob(GRID, 30, 0, step_min=6, observed_by=observed_by))
    first = outputs(model, past)
    other = moving_blob(flat_grid(17, 23, km=4), 0, 20, step_min=6, observed_by=observed_by)
    make_forecast(model, flickering(other), 20)
    np.testing.assert_equal(outputs(model, past), first)

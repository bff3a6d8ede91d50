"""What every forecaster in the package must do, with its real weights."""

from dataclasses import replace

import numpy as np
import pytest

from models.catalog import WEIGHTS, shipped
from models.run import make_forecast
from rainfront.synthetic import synthetic_scan
from tests.moving_rain import blob, centre_km, flat_grid, flickering, frames_of, moving_blob

GRID = flat_grid(61, 83, km=4)
WIDE = {"radius_km": 16}
DRY = np.zeros(GRID.shape)

pytestmark = pytest.mark.parametrize(
    ("model", "observed_by"),
    [(name, kind) for name in ("rainfront", "predrnn", "samm-mim") for kind in ("radar", "gauges")],
)


@pytest.fixture
def forecast(model, observed_by):
    def forecast(past):
        made = make_forecast(model, replace(past, observed_by=observed_by), 120 // past.step_min)
        assert (made.model, made.fallback_reason) == (model, None)
        return made.frames.rates_mm_h

    return forecast


def test_its_file_is_small_and_its_card_tells_how_it_was_made(model, observed_by):
    (card,) = (each.card for each in shipped() if each.folder.name == f"{model}-{observed_by}")
    assert (WEIGHTS / f"{model}-{observed_by}" / "model.onnx").stat().st_size < 5e6
    assert (card.architecture, card.command.split()[:2]) == (model, ["rainfront", "train"])
    assert not card.view.channels


def test_dry_stays_dry(forecast):
    assert not forecast(frames_of(GRID, [DRY] * 12)).any()


@pytest.mark.parametrize("order", [1, -1], ids=["starts", "stops"])
def test_rain_that_starts_or_stops_at_once(forecast, order):
    rates = forecast(frames_of(GRID, ([DRY] * 11 + [blob(GRID, **WIDE)])[::order]))
    assert np.isfinite(rates).all()
    assert rates[0].max() > 2 if order == 1 else rates.max() < 2


def test_a_blob_that_stands_still_stays_put(forecast):
    rates = forecast(moving_blob(GRID, 0, 0, **WIDE))
    np.testing.assert_allclose(rates[-1], blob(GRID, **WIDE), atol=0.05)


def test_a_new_cell_does_not_turn_the_drift(forecast):
    past = moving_blob(GRID, 30, 0, **WIDE)
    past.rates_mm_h[-1] += blob(GRID, 0, -80)
    northern = forecast(past)[11]
    northern[42:] = 0
    east_km, north_km = centre_km(GRID, northern)
    assert 18 < east_km < 38
    assert abs(north_km) < 8


@pytest.mark.parametrize("peak_mm_h", [0.5, 80])
def test_light_and_heavy_rain_move_alike_and_keep_their_peaks(forecast, observed_by, peak_mm_h):
    rates = forecast(moving_blob(GRID, 30, 0, peak_mm_h=peak_mm_h, **WIDE))
    assert centre_km(GRID, rates[11]) == pytest.approx((30, 0), abs=8)
    assert np.nanmax(rates[11]) == pytest.approx(
        peak_mm_h, rel=0.15 if observed_by == "radar" else 0.3
    )


@pytest.mark.parametrize("rate_mm_h", [0.3, 10])
def test_even_rain_neither_doubles_nor_vanishes(forecast, rate_mm_h):
    noise = np.random.default_rng(0).gamma(4, 1 / 4, (12, *GRID.shape))
    by_lead = np.nanmean(forecast(frames_of(GRID, rate_mm_h * noise)), axis=(1, 2)) / rate_mm_h
    assert 0.7 < by_lead[0] < 1.4
    assert ((by_lead > 0.35) & (by_lead < 1.8)).all()


def test_rates_do_not_jump_at_the_full_hour(forecast):
    times = 1_750_000_200 + 300 * np.arange(12)
    past = frames_of(GRID, [synthetic_scan(GRID, int(time), 300).rates_mm_h for time in times])
    before, after = np.nanmean(forecast(flickering(past))[11:13], axis=(1, 2))
    assert after == pytest.approx(before, rel=0.15)

"""The `rainfront` network, apart from what every shipped model is tested for."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from scipy.stats import lognorm

from models.catalog import choose
from models.extrapolation import Flow
from models.networks import build_for
from models.networks.unet import logits
from models.outlook import events
from models.outlook.evidence import COMING_FIELD, FIELDS, OLD_FIELDS, evidence, history_min
from models.run import make_forecast
from models.runtime import single_pass
from models.training.checkpoint import load_exported
from rainfront.domain import make_domain
from tests.moving_rain import blob, centre_km, flat_grid, flickering, frames_of, moving_blob

GRID = flat_grid(41, 53, km=4)
PAST = flickering(moving_blob(GRID, 30, 0, radius_km=16))


def evidence_of(past):
    return evidence(past, Flow(past), past.grid.shape)


@pytest.mark.parametrize(("observed_by", "side_cells"), [("gauges", 60), ("radar", 900)])
def test_a_domain_gives_all_the_past_that_the_network_has_learned_from(observed_by, side_cells):
    domain = make_domain("test", grid=flat_grid(side_cells, side_cells))
    assert domain.history_steps * domain.step_min >= history_min(observed_by)


@given(st.floats(0.5, 20), st.floats(0.1, 0.6))
def test_one_cutoff_for_all_levels_gives_that_quantile(median_mm, cutoff):
    rain = lognorm(0.5, scale=median_mm)
    chances = np.clip(rain.sf(events.LEVELS_MM), 1e-6, 1 - 1e-6)
    total_mm = events.likely_total_mm(np.float32(logit(chances))[:, None], [cutoff] * len(chances))
    assert total_mm == pytest.approx(rain.isf(cutoff), rel=0.25)


def test_evidence_carries_the_rain_and_grows_with_it():
    past = moving_blob(GRID, 30, 0, radius_km=16)
    fields = evidence_of(past)
    assert len(fields) == FIELDS
    assert centre_km(GRID, fields[COMING_FIELD]) == pytest.approx((16.25, 0), abs=1)
    heavier = evidence_of(replace(past, rates_mm_h=3 * past.rates_mm_h))
    np.testing.assert_allclose(heavier, 3 * fields, rtol=0.01, atol=0.01)


def test_evidence_does_not_show_where_cells_are_unknown():
    fields = np.full((12, *GRID.shape), 2, np.float32)
    fields[:, 10:30, :20] = fields[3] = np.nan
    np.testing.assert_allclose(evidence_of(frames_of(GRID, fields)), 2, rtol=1e-4)


def test_a_short_history_is_what_training_makes_of_a_long_one():
    fields = np.multiply.outer(np.arange(36.0), np.ones(GRID.shape))
    long, short = (
        evidence_of(frames_of(GRID, each, 5, "gauges")) for each in (fields, fields[-12:])
    )
    assert (np.diff(long[: OLD_FIELDS.stop, 0, 0]) < 0).all()
    long[OLD_FIELDS] = long[OLD_FIELDS.start - 1]
    np.testing.assert_allclose(short, long, rtol=1e-4)


def test_onnx_equals_torch_whole_and_in_tiles(monkeypatch):
    served = choose("rainfront", PAST, 24)
    network = build_for(served.card).eval()
    load_exported(network, served.folder, served.card)
    inputs = np.random.default_rng(0).random((network.inputs, 24, 280), np.float32)
    with torch.no_grad():
        expected = logits(network(torch.from_numpy(inputs)[None]))[0].numpy()
    for cells in (512, 40):
        monkeypatch.setattr(single_pass, "TILE_CELLS", cells)
        np.testing.assert_allclose(served.single_pass.run(inputs), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("km", "step_min", "observed_by"),
    [(1, 5, "radar"), (14, 15, "radar"), (2, 10, "both"), (1, 15, "gauges"), (14, 6, "gauges")],
)
def test_it_is_the_default_for_these_grids_and_steps(km, step_min, observed_by):
    grid = flat_grid(37, 45, km)
    past = moving_blob(grid, 10, 0, step_min=step_min, observed_by=observed_by, radius_km=5 * km)
    made = make_forecast("auto", flickering(past), 120 // step_min)
    assert (made.model, made.fallback_reason) == ("rainfront", None)
    assert made.frames.rates_mm_h[0, 18, 22] > 5
    assert np.nanmax(made.chances.of_total(1)[0]) > 0.8


def test_a_shorter_horizon_is_the_start_of_the_whole():
    whole, short = (make_forecast("rainfront", PAST, steps) for steps in (24, 15))
    np.testing.assert_array_equal(short.frames.rates_mm_h, whole.frames.rates_mm_h[:15])
    np.testing.assert_array_equal(short.chances.rates, whole.chances.rates[:15])
    np.testing.assert_array_equal(short.chances.totals, whole.chances.totals[:1])


def test_totals_are_forecast_where_they_are_likely():
    made = make_forecast("rainfront", PAST, 24)
    totals_mm = made.frames.rates_mm_h.reshape(2, 12, *GRID.shape).mean(axis=1)
    chances = made.chances.of_total(1)
    assert chances[totals_mm >= 1].min() > 0.15
    assert np.nanmax(chances[totals_mm < 1]) < 0.5


def test_what_is_not_observed_is_never_dry():
    past = replace(PAST, rates_mm_h=PAST.rates_mm_h.copy())
    past.rates_mm_h[:, :8] = np.nan
    made, flow = (make_forecast(name, past, 24) for name in ("rainfront", "optical-flow"))
    unknown = np.isnan(flow.frames.rates_mm_h)
    assert unknown[-1, 20, :5].all()
    assert not (made.frames.rates_mm_h[unknown] < 0.1).any()
    assert not (made.chances.rates[:, 0][unknown] < 0.1).any()
    assert np.isnan(made.frames.rates_mm_h[0, :7]).all()
    assert np.isnan(made.chances.rates[0, :, :7]).all()


def test_one_frame_is_enough():
    fields = np.full((12, *GRID.shape), np.nan)
    fields[-1] = blob(GRID)
    made = make_forecast("auto", frames_of(GRID, fields), 24)
    assert made.fallback_reason is None
    np.testing.assert_allclose(made.frames.rates_mm_h[5], fields[-1], atol=0.01)


def test_rain_does_not_lull_where_it_begins_to_come_from_outside():
    past = moving_blob(GRID, 40, 0, radius_km=16)
    past = flickering(replace(past, rates_mm_h=past.rates_mm_h + 3))
    made, flow = (
        make_forecast(name, past, 24).frames.rates_mm_h for name in ("rainfront", "optical-flow")
    )
    begins = np.isnan(flow[1:]) & (flow[:-1] > 2)
    assert begins.sum() > 50
    assert np.nanmedian(made[1:][begins] / made[:-1][begins]) > 0.7


def test_a_cloudburst_in_one_cell_of_a_gauge_grid_goes_on():
    fields = np.zeros((13, 64, 64))
    fields[-1, 30, 30] = 200
    made = make_forecast("rainfront", frames_of(flat_grid(64, 64, km=2), fields, 5, "gauges"), 24)
    assert made.frames.rates_mm_h[0].max() > 10


def test_heavy_rain_from_outside_is_less_likely_than_rain_that_is_seen():
    past = moving_blob(GRID, 40, 0, radius_km=16)
    made = make_forecast(
        "rainfront", flickering(replace(past, rates_mm_h=4 * past.rates_mm_h + 12)), 24
    )
    second_hour = made.chances.of_total(15)[1, :5]
    assert second_hour[:, :5].mean() < 0.7 * second_hour[:, 30:].mean()

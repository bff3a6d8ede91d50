import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from models import catalog
from models.run import make_forecast
from rainfront.errors import InputError
from tests.moving_rain import flat_grid, frames_of, moving_blob
from tests.support import ROOT

GRID = flat_grid(41, 53, km=4)
PAST = moving_blob(GRID, 30, 0, step_min=6)


@pytest.fixture
def add_network(monkeypatch):
    def add(predict):
        network = SimpleNamespace(name="network", description="", predict=predict)
        monkeypatch.setitem(catalog.FORECASTERS, "network", network)

    return add


@pytest.mark.parametrize("name", catalog.FORECASTERS)
def test_a_forecast_names_its_model_and_times(name):
    forecast = make_forecast(name, PAST, 20)
    assert (forecast.model, forecast.fallback_reason) == (name, None)
    assert forecast.issue_time == PAST.times[-1]
    assert forecast.leads_min.tolist() == list(range(6, 121, 6))
    assert forecast.frames.rates_mm_h.shape == (20, 41, 53)


def test_an_unknown_model_is_answered_with_the_known_ones():
    with pytest.raises(InputError, match=r"'optical_flow'.*auto, persistence, optical-flow"):
        make_forecast("optical_flow", PAST, 20)


def test_no_forecast_is_made_from_nothing():
    with pytest.raises(InputError, match="nothing was observed"):
        make_forecast("auto", frames_of(GRID, np.full((10, 41, 53), np.nan)), 20)


def test_output_is_rounded_and_never_negative(add_network):
    values = [-0.02, 0.254, np.nan]
    add_network(lambda past, steps: np.multiply.outer(values, np.ones(GRID.shape)))
    rates_mm_h = make_forecast("network", PAST, 3).frames.rates_mm_h
    np.testing.assert_array_equal(rates_mm_h[:, 5, 5], np.float32([0, 0.25, np.nan]), strict=True)


@pytest.mark.parametrize(
    ("predict", "cause"),
    [
        (lambda past, steps: 1 / 0, "ZeroDivisionError"),
        (lambda past, steps: np.zeros((steps, 40, 52)), "shape (3, 40, 52)"),
    ],
)
def test_a_model_that_fails_falls_back_to_optical_flow_and_says_why(add_network, predict, cause):
    add_network(predict)
    forecast = make_forecast("network", PAST, 3)
    assert forecast.model == "optical-flow"
    assert forecast.fallback_reason.startswith("network failed")
    assert cause in forecast.fallback_reason
    expected = make_forecast("optical-flow", PAST, 3)
    np.testing.assert_array_equal(forecast.frames.rates_mm_h, expected.frames.rates_mm_h)


def test_the_catalog_loads_no_network_runtime():
    script = "import sys, models.catalog; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert not {"torch", "onnxruntime"} & set(modules)


def test_persistence_holds_a_recent_frame_when_the_last_is_missing():
    past = moving_blob(GRID, 40, 0)
    past.rates_mm_h[-1] = np.nan
    held = make_forecast("persistence", past, 2).frames.rates_mm_h
    np.testing.assert_allclose(held[1], past.rates_mm_h[-2], atol=0.006)
    past.rates_mm_h[-5:] = np.nan
    assert np.isnan(make_forecast("persistence", past, 2).frames.rates_mm_h).all()


@pytest.mark.parametrize("observed_by", ["radar", "gauges"])
@pytest.mark.parametrize("rate_mm_h", [0.3, 10, 80])
def test_by_default_steady_rain_is_neither_inflated_nor_lost(observed_by, rate_mm_h):
    past = frames_of(GRID, np.full((12, 41, 53), rate_mm_h), observed_by=observed_by)
    rates_mm_h = make_forecast("auto", past, 20).frames.rates_mm_h
    np.testing.assert_allclose(rates_mm_h, rate_mm_h, rtol=0.05)

"""Networks by name and by folder, and each way in which one gives way to optical flow."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from models import catalog
from models.card import CARD_FILE, ONNX_FILE, read_card
from models.run import make_forecast
from models.runtime import loading
from rainfront.config import load_domains
from rainfront.errors import InputError
from tests.model_folders import MOVING, PLAIN, tiny_network, write_folder
from tests.moving_rain import flat_grid, flickering, moving_blob

GRID = flat_grid(41, 53, km=4)
PAST = flickering(moving_blob(GRID, 30, 0, step_min=6))
GAUGES = replace(PAST, observed_by="gauges")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("model"), observed_by=("radar",))


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """In place of those that are shipped."""
    monkeypatch.setattr(catalog, "WEIGHTS", tmp_path)
    catalog.shipped.cache_clear()
    yield tmp_path
    catalog.shipped.cache_clear()


def fallback_reason(model, past=PAST, lead_steps=20):
    forecast, expected = (make_forecast(str(m), past, lead_steps) for m in (model, "optical-flow"))
    assert (forecast.model, forecast.weights) == ("optical-flow", None)
    np.testing.assert_array_equal(forecast.frames.rates_mm_h, expected.frames.rates_mm_h)
    return forecast.fallback_reason


def without(frames):
    rates_mm_h = PAST.rates_mm_h.copy()
    rates_mm_h[frames] = np.nan
    return replace(PAST, rates_mm_h=rates_mm_h)


@pytest.mark.parametrize("view", [PLAIN, MOVING], ids=["plain", "moving"])
def test_a_folder_forecasts_on_the_inputs_grid_and_names_its_weights(tmp_path, view):
    forecast = make_forecast(write_folder(tmp_path, "samm-mim", view), PAST, 20)
    assert (forecast.model, forecast.fallback_reason) == (str(tmp_path), None)
    assert forecast.weights == read_card(tmp_path).graph.sha256[:12]
    assert forecast.frames.rates_mm_h.shape == (20, 41, 53)
    flow = make_forecast("optical-flow", PAST, 20).frames.rates_mm_h
    assert np.nanmax(np.abs(forecast.frames.rates_mm_h - flow)) > 0.1


@pytest.mark.parametrize(
    ("past", "lead_steps", "cause"),
    [
        (without(np.s_[:5]), 20, "frames are missing from the 60 min"),
        (without(-1), 20, "the latest frame is missing"),
        (replace(PAST, grid=flat_grid(41, 53, km=0.5)), 20, "cells of 1 to 15 km, not 0.5"),
        (replace(PAST, step_min=30), 4, "steps of 5 to 15 min, not 30"),
        (GAUGES, 20, "for radar, not gauges"),
        (PAST, 30, "120 min ahead, not 180"),
    ],
)
def test_input_that_does_not_fit(original, past, lead_steps, cause):
    assert cause in fallback_reason(original, past, lead_steps)


def test_one_lost_frame_is_bridged(original):
    assert make_forecast(original, without(-3), 20).model == original


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / ONNX_FILE).write_bytes(b"half"), "model.onnx is corrupt"),
        (lambda folder: (folder / ONNX_FILE).unlink(), "No such file"),
        (lambda folder: (folder / CARD_FILE).write_text("{"), "Invalid JSON"),
        (lambda folder: (folder / CARD_FILE).write_text('{"format": 2}'), "format"),
        (shutil.rmtree, "No such file"),
    ],
)
def test_a_damaged_folder(folder, damage, cause):
    damage(folder)
    assert cause in fallback_reason(folder)


def constant_network(value):
    network = tiny_network("convlstm")
    torch.nn.init.zeros_(network.head.weight)
    torch.nn.init.constant_(network.head.bias, value)
    return network


def test_nan_output(tmp_path, monkeypatch):
    monkeypatch.setattr("models.export._check_against_torch", lambda *_: None)
    write_folder(tmp_path, "convlstm", PLAIN, network=constant_network(torch.nan))
    assert "NaN" in fallback_reason(tmp_path)


def test_negative_output_is_no_rain(tmp_path):
    model = write_folder(tmp_path, "convlstm", PLAIN, network=constant_network(-0.02))
    forecast = make_forecast(model, PAST, 20)
    assert forecast.model == model
    assert (forecast.frames.rates_mm_h == 0).all()


def test_a_dry_hour_gives_a_dry_forecast(tmp_path):
    model = write_folder(tmp_path, "convlstm", PLAIN, network=constant_network(1))
    forecast = make_forecast(model, replace(PAST, rates_mm_h=0 * PAST.rates_mm_h), 20)
    assert forecast.model == model
    assert (forecast.frames.rates_mm_h == 0).all()


def test_a_model_stays_loaded_until_its_folder_is_written_again(folder, monkeypatch):
    loads, load = [], loading.load
    monkeypatch.setattr(loading, "load", lambda *given: loads.append(1) or load(*given))
    first, second = (make_forecast(str(folder), PAST, 2).weights for _ in range(2))
    assert (second, len(loads)) == (first, 1)
    write_folder(folder, "convlstm")
    assert make_forecast(str(folder), PAST, 2).weights not in (first, None)


def test_auto_takes_the_best_network_that_fits_and_beat_optical_flow(weights):
    write_folder(weights / "a", "convlstm", ets=0.25, observed_by=("radar",))
    write_folder(weights / "b", "predrnn", ets=0.3, observed_by=("radar",), step_min=(5, 6))
    write_folder(weights / "c", "mim", ets=0.2, observed_by=("gauges",))
    inputs = [PAST, replace(PAST, step_min=10), replace(PAST, step_min=30), GAUGES]
    chosen = [make_forecast("auto", past, 4) for past in inputs]
    assert [each.model for each in chosen] == ["predrnn", "convlstm", *["optical-flow"] * 2]
    assert not any(each.fallback_reason for each in chosen)


def test_an_architecture_takes_the_weights_for_the_kind_of_input(weights):
    write_folder(weights / "a", observed_by=("radar",))
    write_folder(weights / "b", view=PLAIN, observed_by=("gauges",), step_min=(6, 6))
    assert [catalog.choose("predrnn", past, 20).folder.name for past in (PAST, GAUGES)] == [
        "a",
        "b",
    ]
    assert "steps of 6 min, not 30" in fallback_reason("predrnn", replace(GAUGES, step_min=30), 4)
    assert "for gauges, steps of 6 min, cells of 1 to 15 km" in catalog.describe_models()["predrnn"]


def test_an_architecture_without_weights_says_how_to_train_it(weights):
    with pytest.raises(InputError, match=r"rainfront train INPUT\.\.\. --arch mim"):
        catalog.check_model_name("mim")


def test_a_folder_that_holds_no_model_is_refused_at_the_start(tmp_path):
    with pytest.raises(InputError, match=r"card\.json: No such file"):
        catalog.check_model_name(str(tmp_path))


def test_a_domains_folder_is_found_from_its_toml_file(folder):
    config = folder.parent / "domains.toml"
    config.write_text('[domains.a]\npreset = "guizhou"\nmodel = "./model"')
    assert Path(load_domains(config)["a"].model) == folder

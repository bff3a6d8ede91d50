import math
from contextlib import nullcontext
from itertools import count

import numpy as np
import pytest
import torch

from models.architectures import ARCHITECTURES
from models.card import Card, Fit, Normalisation, View
from models.export import write_model_folder
from models.networks import build
from models.run import make_forecast
from models.training import fitting
from models.training.checkpoint import load_checkpoint, load_exported
from models.training.losses import _threat, masked_loss
from models.training.run import Run
from models.training.settings import CHECKPOINT_FILE, Budget, Recipe, make_design
from models.training.validation import Outcome, calibrate, scores, sums_of
from rainfront.errors import InputError
from tests.moving_rain import flat_grid, frames_of
from tests.training import dying_showers, quiet, recording_of


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_VALIDATION_BATCHES", 1)
    days, steps = np.divmod(np.arange(120), 12)
    recording = recording_of(tmp_path, dying_showers(10), 86_400 * days + 900 * steps)

    def train(name, budget, progress=quiet, design=(), **recipe):
        design = make_design(**{"arch": "convlstm", "layers": 1, "channels": 8, **dict(design)})
        recipe = Recipe(**{"batch": 4, "crop": 16, "learning_rate": 0.02, **recipe})
        return Run(design, recipe, budget, tmp_path / name, tmp_path, progress).train(
            [recording], []
        )

    return train


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("mse", 5 / 3), ("rmse", math.sqrt(5 / 3)), ("weighted", (1 + 4 * (1 + math.log(7))) / 3)],
)
def test_losses_leave_out_unknown_cells_and_negative_rain_where_it_is_dry(kind, expected):
    forecast = torch.tensor([1.0, 1, -5, 9], requires_grad=True)
    target = torch.tensor([0, 3, 0, math.nan])
    loss = masked_loss(kind, forecast, target, Normalisation(kind="linear", scale_mm_h=2))
    loss.backward()
    assert loss.item() == pytest.approx(expected)
    assert forecast.grad.sign().tolist() == [1, -1, 0, 0]


@pytest.mark.parametrize("value", [0, math.nan])
def test_a_dry_or_unknown_batch_has_no_gradient(value):
    forecast = torch.zeros(3, requires_grad=True)
    masked_loss("rmse", forecast, torch.full((3,), float(value)), Normalisation()).backward()
    assert not forecast.grad.any()


def test_the_threat_loss_is_least_at_a_quantile_that_rises_with_the_rain():
    def best_mm(fell_mm):
        target = torch.tensor(fell_mm, dtype=torch.float32).log1p().expand(1, 2, 1, -1)
        tried = np.geomspace(0.01, 50, 200)
        losses = [
            _threat(torch.full_like(target, math.log1p(mm)), target, Normalisation())
            for mm in tried
        ]
        return tried[np.argmin(losses)]

    spread = np.linspace(0, 1, 500)
    assert best_mm(0.2 * spread) == pytest.approx(0.2 * 0.66, rel=0.05)
    assert best_mm(20 * spread) == pytest.approx(20 * 0.92, rel=0.05)
    assert best_mm(5.0 * (spread > 0.95)) == 0.01


@pytest.mark.parametrize("design", [{}, {"arch": "rainfront"}], ids=["convlstm", "rainfront"])
def test_a_network_learns_what_optical_flow_cannot(train, design, tmp_path):
    train("model", Budget(steps=120), design=design)
    unseen = dying_showers(11)[-12:]
    past = frames_of(flat_grid(16, 16, km=2), unseen[:4], step_min=15)
    learnt, flow = (
        np.nanmean(np.square(make_forecast(name, past, 8).frames.rates_mm_h - unseen[4:]))
        for name in (str(tmp_path / "model"), "optical-flow")
    )
    assert learnt < 0.8 * flow


def test_an_interrupted_run_resumes_to_the_same_weights(train):
    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    budget = Budget(steps=6)
    with pytest.raises(KeyboardInterrupt):
        train("resumed", budget, lambda _: nullcontext(interrupt), sampling=1)
    with pytest.raises(InputError, match="other input or settings"):
        train("resumed", budget, sampling=1, seed=1)
    shares = []
    resumed = train("resumed", budget, lambda _: nullcontext(shares.append), sampling=1)
    assert shares[0] == 4 / 6
    assert resumed.graph == train("whole", budget, sampling=1).graph
    assert resumed.graph != train("other seed", budget, sampling=1, seed=1).graph
    assert resumed.graph != train("no sampling", budget).graph


def test_a_run_that_only_gets_worse_stops_early_with_its_best_weights(train, tmp_path, monkeypatch):
    def spoil(fitter, *_):
        fitter._network.head.bias.data += 1
        fitter.course.step += 1

    monkeypatch.setattr(fitting.Fitter, "_step", spoil)
    card = train("model", Budget(steps=16, patience=2))
    assert card.training["steps"] == 2
    network = build("convlstm", guided=True, **dict(card.sizes))
    load_exported(network, tmp_path / "model", card)
    assert not network.head.bias.any()


def test_the_time_budget_ends_a_run(train, monkeypatch):
    clock = type("Clock", (), {"monotonic": count(step=10).__next__})
    monkeypatch.setattr(fitting, "time", clock)
    assert train("model", Budget(steps=1000, minutes=1)).training["steps"] <= 6


def test_scaling_to_the_maximum_is_stored_and_sees_no_validation_data(train):
    card = train("model", Budget(steps=1), design={"normalise": "max"})
    assert card.view.normalisation.scale_mm_h == pytest.approx(dying_showers(8)[3::12].max())


def test_a_pickle_in_place_of_a_checkpoint_is_refused(tmp_path):
    np.savez(tmp_path / CHECKPOINT_FILE, course=np.array({}, object))
    with pytest.raises(InputError, match="damaged"):
        load_checkpoint(tmp_path / CHECKPOINT_FILE)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_weights_come_back_from_onnx(tmp_path, arch):
    network, fresh = (build(arch, layers=2, channels=4) for _ in range(2))
    for parameter in [*fresh.parameters(), *list(network.parameters())[::2]]:
        parameter.data.normal_(std=0.1)
    fit = Fit(observed_by=("radar",), step_min=(5, 5), cell_km=(1, 1))
    card = write_model_folder(network, Card(architecture=arch, view=View(), fit=fit), tmp_path)
    load_exported(fresh, tmp_path, card)
    torch.testing.assert_close(fresh.state_dict(), network.state_dict())


def test_calibration_restores_blurred_intensities_but_not_rain_from_outside():
    fell_mm = np.random.default_rng(0).lognormal(0, 1.5, 20_000).astype(np.float32)
    rates_mm_h = np.sqrt(fell_mm) * np.array([[0.5], [0.7]], np.float32)
    rates_mm_h[:, :2000] = np.nan
    cases = [Outcome(0, [rates_mm_h], [fell_mm])]
    raw, calibrated = scores(sums_of(cases)), scores(sums_of(cases, calibrate(cases)))
    assert raw["least_bias"] < 0.01
    assert 0.85 < calibrated["least_bias"] <= calibrated["most_bias"] < 0.97
    assert calibrated["mean_ets"] > raw["mean_ets"] + 0.3


def test_calibration_leaves_no_drizzle_where_it_is_dry():
    fell_mm = np.r_[np.zeros(1000), np.linspace(0, 3, 5000)].astype(np.float32)
    case = Outcome(0, [fell_mm[None] + 0.4], [fell_mm])
    said_mm = case.totals_mm(0, *calibrate([case]))
    np.testing.assert_allclose(said_mm[:5000], fell_mm[:5000], atol=0.005)

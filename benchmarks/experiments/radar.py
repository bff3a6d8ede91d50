"""The SAMM-MIM paper's experiments: ten radar frames from the ten before."""

from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from app.cli.console import progress, tell
from benchmarks.experiments.lab import Lab, difference, table
from models.card import Card, Fit, View
from models.catalog import FALLBACK
from models.export import write_model_folder
from models.forecaster import Forecaster
from models.networks import build
from models.runtime.network import NetworkForecaster
from models.training.inputs import Recorder
from models.training.selection import Windows, all_windows, cases_among, thinned
from models.training.settings import Recipe, make_design
from rainfront.archive.grid_fitting import parse_resolution
from rainfront.domain import VerifySettings
from rainfront.frames import Forecast, Frames
from rainfront.times import DAY_S
from rainfront.verification import Filters, Tally, Truth, score_rows, tally_forecast
from tests.support import DATA

FRAMES = 10
FIT = Fit(observed_by=("radar",), step_min=(5, 6), cell_km=(3, 5))
THRESHOLDS_MM_H = (0.1, 1.0, 5.0)
TEST_CASES = 150
# Intervals pool the ten leads, so their labels need no lead.
LABELS = tuple((0, each) for each in THRESHOLDS_MM_H)
FLOW = "Optical flow"
NETWORKS = {
    "MIM": ("mim", 0),
    "SA-ConvLSTM": ("sa-convlstm", 0),
    "SAMM-MIM": ("samm-mim", 0),
    "PredRNN": ("predrnn", 0),
    "PredRNN with SAMM": ("samm-predrnn", 0),
    "PredRNN, another seed": ("predrnn", 1),
}
CONTRASTS = [
    *(("SAMM-MIM", other) for other in ("MIM", "SA-ConvLSTM", "PredRNN", FLOW)),
    ("PredRNN with SAMM", "PredRNN"),
    ("PredRNN", FLOW),
    ("PredRNN", "PredRNN, another seed"),
]
ERRORS = {"MSE": "mse", "MAE": "mae", "SSIM": "ssim", "PSNR, dB": "psnr_db"}
EVENTS = {"CSI": "csi", "ETS": "ets", "Miss rate": "miss_rate"}


def tables(lab: Lab) -> list[str]:
    results = {FLOW: lab.once("radar flow", lambda: _tested(lab, FALLBACK))}
    results |= {name: lab.once(f"radar {name}", partial(_trained, lab, name)) for name in NETWORKS}

    def scores(rows: list[dict[str, Any]]) -> list[str]:
        errors = [f"{rows[0][key]:.{1 if key == 'psnr_db' else 3}f}" for key in ERRORS.values()]
        return errors + [" / ".join(f"{row[key]:.2f}" for row in rows) for key in EVENTS.values()]

    def less(name: str, other: str) -> list[str]:
        days = results[name]["days"], results[other]["days"]
        return [difference(*days, LABELS, score) for score in ("mean_ets", "rmse")]

    return [
        table(
            ["Forecast", *ERRORS, *EVENTS],
            ([name, *scores(result["rows"])] for name, result in results.items()),
        ),
        table(
            ["Score of", "Less that of", "Mean ETS", "RMSE, mm/h"],
            ([*pair, *less(*pair)] for pair in CONTRASTS),
        ),
    ]


@cache
def _windows(lab: Lab, split: str) -> list[Windows]:
    recorder = Recorder(lab.cache, tell, progress, resolutions=[parse_resolution("4km")])
    return [
        cases_among(all_windows(each, View(), FRAMES * each.step_min))
        for each in recorder.of_files(sorted(Path(DATA, "radar", split).glob("*.nc")))
        if each.step_min in FIT.step_min
    ]


def _trained(lab: Lab, name: str) -> dict[str, Any]:
    arch, seed = NETWORKS[name]
    design = make_design(arch, channels=16, plain=True)
    recipe = Recipe(loss="mse", batch=8, learning_rate=3e-3, sampling=0.5, seed=seed)
    run = lab.run(f"radar {name}", design, recipe)
    torch.manual_seed(seed)
    network = build(arch, **dict(design.sizes))
    run.fit(network, View(), _windows(lab, "train"), _windows(lab, "validation"))
    card = write_model_folder(network, Card(architecture=arch, fit=FIT), run.out)
    return _tested(lab, NetworkForecaster(name, run.out, card))


def _tested(lab: Lab, model: Forecaster) -> dict[str, Any]:
    """Scores by threshold, and (day, threshold, sum) sums."""
    settings = VerifySettings(rate_thresholds_mm_h=THRESHOLDS_MM_H, fss_scales_km=(20,))
    days: dict[int, Tally] = defaultdict(Tally)
    for windows in thinned(_windows(lab, "test"), TEST_CASES):
        for n in range(len(windows)):
            fell, time = windows.future(n), windows.time(n)
            rates_mm_h = model.predict(windows.past(n), FRAMES)
            said = Frames(fell.grid, fell.step_min, fell.times, rates_mm_h, "radar")
            forecast = Forecast(said, time, model.name)
            days[time // DAY_S] += tally_forecast(forecast, Truth(fell), settings)
    rows = partial(
        score_rows, filters=Filters("grid", "rate", None, THRESHOLDS_MM_H), group_by=["threshold"]
    )
    return {
        "rows": rows(sum(days.values(), Tally())),
        "days": [[_sums(row) for row in rows(day)] for day in days.values()],
    }


def _sums(row: dict[str, Any]) -> list[float]:
    said = row["hits"] + row["false_alarms"]
    return [row["cells"], row["hits"], said, row["events"], row["cells"] * row["mse"]]

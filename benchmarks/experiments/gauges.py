"""The Guizhou study's experiments, on the Phoenix gauges at the study's 0.125 degrees."""

from functools import cache, partial
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np

from app.cli.console import progress, tell
from benchmarks.experiments.lab import Lab, difference, table
from models.card import Curve, View
from models.catalog import FALLBACK
from models.forecaster import Forecaster
from models.runtime.network import NetworkForecaster
from models.training.inputs import Recorder
from models.training.recordings import Recording
from models.training.run import HORIZON_MIN
from models.training.selection import all_windows, cases_among, thinned
from models.training.settings import Recipe, Scaling, Selection, make_design
from models.training.validation import THRESHOLDS_MM, outcomes, scores, sums_of
from rainfront.domain import make_domain
from rainfront.grid import Grid
from rainfront.times import DAY_S
from rainfront.verification.pointwise import equitable_threat
from tests.support import DATA

GRID = Grid(x_first=-113.625, y_first=32.625, dx=0.125, dy=0.125, columns=21, rows=18)
LAST_TRAINING_YEAR = 2009
VALIDATION_YEAR = 2010
TEST_YEARS = (2012, 2013)
# Phoenix has a summer monsoon and winter fronts.
WET_MONTHS = (1, 2, 3, 7, 8, 9, 12)
TEST_CASES = 500
LABELS = tuple(product((60, 120), THRESHOLDS_MM))
FLOW = "Optical flow"


class Trial(NamedTuple):
    arch: str = "predrnn"
    selection: Selection = "hea-p"
    years: int = 8
    fill: bool = True
    normalise: Scaling = "log"
    seed: int = 0


TRIALS = {
    "ConvLSTM, Pre-P 8": Trial("convlstm", "pre-p"),
    "ConvLSTM, Hea-P 8": Trial("convlstm"),
    **{f"PredRNN, Pre-P {n}": Trial(selection="pre-p", years=n) for n in (1, 3, 5, 8)},
    **{f"PredRNN, Hea-P {n}": Trial(years=n) for n in (1, 3, 5, 8)},
    "PredRNN, Hea-P 3, another seed": Trial(years=3, seed=1),
    "PredRNN, Hea-P 3, unfilled": Trial(years=3, fill=False),
    "PredRNN, Hea-P 3, unscaled": Trial(years=3, normalise="none"),
    "PredRNN, Hea-P 3, unfilled and unscaled": Trial(years=3, fill=False, normalise="none"),
    "PredRNN, Hea-P 3, scaled to 0-1": Trial(years=3, normalise="max"),
}
CONTRASTS = [
    ("PredRNN, Pre-P 8", "ConvLSTM, Pre-P 8"),
    ("PredRNN, Hea-P 8", "ConvLSTM, Hea-P 8"),
    *((f"PredRNN, Hea-P {n}", f"PredRNN, Pre-P {n}") for n in (1, 3, 5, 8)),
    *((f"PredRNN, {name} 8", f"PredRNN, {name} 1") for name in ("Pre-P", "Hea-P")),
    *(("PredRNN, Hea-P 3", name) for name in TRIALS if name.startswith("PredRNN, Hea-P 3,")),
]


def tables(lab: Lab) -> list[str]:
    results = {FLOW: lab.once("gauges flow", lambda: _tested(lab, FALLBACK, ()))}
    results |= {name: lab.once(name, partial(_trained, lab, name)) for name in TRIALS}

    def less(name: str, other: str) -> list[str]:
        return [
            difference(results[name][kind], results[other][kind], LABELS, "mean_ets")
            for kind in ("raw", "calibrated")
        ]

    return [
        table(
            ["ETS, hour 1 / hour 2", *(f"{each:g} mm" for each in THRESHOLDS_MM), "Mean"],
            ([name, *_ets(result["raw"])] for name, result in results.items()),
        ),
        table(
            ["Mean ETS less optical flow's", "As trained", "Calibrated"],
            ([name, *less(name, FLOW)] for name in TRIALS),
        ),
        table(
            ["Mean ETS of", "Less that of", "As trained", "Calibrated"],
            ([*pair, *less(*pair)] for pair in CONTRASTS),
        ),
    ]


@cache
def _year(lab: Lab, year: int, *, fill: bool = True) -> Recording:
    domain = make_domain("phoenix", grid=GRID, gauges={"fill": fill})
    files = list((DATA / "gauges" / "phoenix").glob(f"*/phoenix_{year}.nc"))
    return Recorder(lab.cache, tell, progress, domain).of_files(files)[0]


def _trained(lab: Lab, name: str) -> dict[str, Any]:
    trial = TRIALS[name]
    design = make_design(
        trial.arch, layers=2, channels=16, patch=2, plain=True, normalise=trial.normalise
    )
    recipe = Recipe(
        selection=trial.selection,
        wet_months=WET_MONTHS,
        loss="rmse",
        batch=8,
        crop=22,
        learning_rate=3e-3,
        sampling=0.5,
        seed=trial.seed,
    )
    years = [_year(lab, LAST_TRAINING_YEAR - n, fill=trial.fill) for n in range(trial.years)]
    run = lab.run(name, design, recipe)
    card = run.train(years, [_year(lab, VALIDATION_YEAR, fill=trial.fill)])
    raw = NetworkForecaster(name, run.out, card.model_copy(update={"calibration": ()}))
    return _tested(lab, raw, card.calibration)


def _tested(lab: Lab, model: Forecaster, calibration: tuple[Curve, ...]) -> dict[str, Any]:
    """(day, hour, threshold, sum) sums, without and with the calibration."""
    sets = [cases_among(all_windows(_year(lab, year), View(), HORIZON_MIN)) for year in TEST_YEARS]
    with progress("Testing") as show:
        cases = outcomes(model, thinned(sets, TEST_CASES), show)
    days = [list(of_day) for _, of_day in groupby(cases, lambda case: case.time // DAY_S)]
    return {
        "cases": len(cases),
        "raw": [sums_of(day) for day in days],
        "calibrated": [sums_of(day, calibration) for day in days],
    }


def _ets(days: list[Any]) -> list[str]:
    sums = np.sum(days, axis=0)
    ets = equitable_threat(*np.moveaxis(sums, -1, 0)[:4])
    by_threshold = [f"{first:.2f} / {second:.2f}" for first, second in ets.T.round(2) + 0]
    return [*by_threshold, f"{scores(sums)['mean_ets']:.3f}"]

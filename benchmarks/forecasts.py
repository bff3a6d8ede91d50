"""Each model's forecast of two hours on the composite, beside its like in pysteps."""

import sys
import timeit
from functools import partial

from benchmarks import pysteps_peers
from benchmarks.composite import LEAD_STEPS, first_hour
from benchmarks.timing import best_times_s, report_speedup
from models.extrapolation import OpticalFlow
from models.run import make_forecast
from rainfront.frames import Frames

# Ours, the peer, and how many times as fast ours must be.
TARGETS = [
    ("optical-flow", "pysteps extrapolation", 30),
    ("rainfront", "pysteps extrapolation", 2),
    ("rainfront", "pysteps STEPS", 100),
    ("predrnn", "pysteps S-PROG", 2),
    ("samm-mim", "pysteps S-PROG", 2),
]


def forecast(model: str, past: Frames) -> None:
    made = make_forecast(model, past, LEAD_STEPS)
    assert made.model == model, made.fallback_reason


def main() -> int:
    past = first_hour()
    networks = ("rainfront", "predrnn", "samm-mim")
    contenders = {
        "optical-flow": partial(OpticalFlow().predict, past, LEAD_STEPS),
        **{model: partial(forecast, model, past) for model in networks},
        "pysteps extrapolation": partial(pysteps_peers.extrapolation, past),
        "pysteps S-PROG": partial(pysteps_peers.s_prog, past),
    }
    times_s = best_times_s(contenders, rounds=3)
    # One run, as it takes minutes.
    times_s["pysteps STEPS"] = timeit.timeit(partial(pysteps_peers.steps, past), number=1)
    title = f"{LEAD_STEPS} steps on {past.grid.rows} x {past.grid.columns}"
    reached = [
        report_speedup(title, {name: times_s[name] for name in pair}, target=target)
        for *pair, target in TARGETS
    ]
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())

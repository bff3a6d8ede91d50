"""The shipped networks: a whole forecast beside pysteps S-PROG, and ONNX Runtime beside PyTorch."""

import contextlib
import io
import sys

import numpy as np
import torch

from benchmarks.optical_flow import LEAD_STEPS, first_hour, motion, nowcasts, to_decibels
from benchmarks.timing import best_times_s, report_speedup
from models.catalog import choose
from models.networks import build
from models.recurrent_case import RecurrentCase
from models.run import make_forecast
from models.runtime.network import NetworkForecaster
from rainfront.arrays import Floats
from rainfront.domain import make_domain
from rainfront.frames import Frames
from rainfront.synthetic import synthetic_scan

MODELS = ("predrnn", "samm-mim")


def s_prog(rates_mm_h: Floats) -> Floats:
    decibels = to_decibels(rates_mm_h)
    with contextlib.redirect_stdout(io.StringIO()):
        velocity = motion.get_method("LK")(decibels)
        return nowcasts.get_method("sprog")(decibels, velocity, LEAD_STEPS, precip_thr=-10)


def guizhou_hour() -> Frames:
    domain = make_domain("guizhou", preset="guizhou")
    times = domain.history_times(1_750_000_320)
    rates_mm_h = [synthetic_scan(domain.grid, time, domain.step_s).rates_mm_h for time in times]
    return Frames(domain.grid, domain.step_min, np.array(times), np.array(rates_mm_h), "gauges")


def forecast(model: str, past: Frames) -> None:
    made = make_forecast(model, past, LEAD_STEPS)
    assert made.model == model, made.fallback_reason


def beside_s_prog(past: Frames) -> list[bool]:
    peer = "pysteps LK + S-PROG"
    contenders = {model: lambda model=model: forecast(model, past) for model in MODELS}
    times_s = best_times_s({**contenders, peer: lambda: s_prog(past.rates_mm_h)}, rounds=2)
    title = f"Frames to forecast, {LEAD_STEPS} steps on {past.grid.rows} x {past.grid.columns}"
    return [
        report_speedup(title, {name: times_s[name] for name in (model, peer)}, target=2)
        for model in MODELS
    ]


def beside_torch(model: str, past: Frames) -> bool:
    """The network alone, since both share the rest. Its time does not depend on its weights."""
    lead_steps = 120 // past.step_min
    served = choose(model, past, lead_steps)
    assert isinstance(served, NetworkForecaster)
    card = served.card
    case = RecurrentCase(card.view, past, lead_steps)
    exported = served.recurrence
    network = build(model, guided=card.view.moving, **card.sizes.model_dump())
    network = network.to(exported.device, memory_format=torch.channels_last).eval()

    @torch.inference_mode()
    def in_torch() -> None:
        given, guide = (
            None if each is None else torch.from_numpy(each)[None].to(exported.device)
            for each in (case.past, case.guide)
        )
        network(given, case.lead_steps, guide).cpu()

    times_s = best_times_s(
        {
            "ONNX Runtime": lambda: exported.run(case.past, case.lead_steps, case.guide),
            "PyTorch": in_torch,
        },
        rounds=20,
    )
    title = f"{model} on {past.grid.rows} x {past.grid.columns}, on {exported.device}"
    return report_speedup(title, times_s, target=1)


def main() -> int:
    composite = first_hour()
    met = [beside_torch(model, past) for past in (composite, guizhou_hour()) for model in MODELS]
    return 0 if all([*met, *beside_s_prog(composite)]) else 1


if __name__ == "__main__":
    sys.exit(main())

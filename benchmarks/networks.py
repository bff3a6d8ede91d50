"""The recurrent networks in ONNX Runtime, beside the same in PyTorch."""

import sys

import numpy as np
import torch

from benchmarks.composite import first_hour
from benchmarks.timing import best_times_s, report_speedup
from models.catalog import choose
from models.networks import build
from models.recurrent_case import RecurrentCase
from models.runtime.network import NetworkForecaster
from rainfront.domain import make_domain
from rainfront.frames import Frames
from rainfront.synthetic import synthetic_scan

MODELS = ("predrnn", "samm-mim")


def guizhou_hour() -> Frames:
    domain = make_domain("guizhou", preset="guizhou")
    times = domain.history_times(1_750_000_320)
    rates_mm_h = [synthetic_scan(domain.grid, time, domain.step_s).rates_mm_h for time in times]
    return Frames(domain.grid, domain.step_min, np.array(times), np.array(rates_mm_h), "gauges")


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
    pasts = first_hour(), guizhou_hour()
    reached = [beside_torch(model, past) for past in pasts for model in MODELS]
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())

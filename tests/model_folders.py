"""Tiny networks with random weights, and their model folders."""

import torch

from models.card import Card, Fit, Validation, View
from models.export import write_model_folder
from models.networks import build

TINY = {"layers": 2, "channels": 4, "patch": 2, "window": 2}
ANY_INPUT = {"observed_by": ("radar", "gauges", "both"), "step_min": (5, 15), "cell_km": (1, 15)}
MOVING = View(moving=True, cell_km=8, step_min=20, past_steps=3)
PLAIN = View(past_steps=4)

# Tensors this small lose by threads.
torch.set_num_threads(1)


def tiny_network(architecture, *, guided=False, **sizes):
    """Every weight is random, so that none can be ignored unnoticed."""
    torch.manual_seed(0)
    network = build(architecture, guided=guided, **TINY | sizes)
    with torch.no_grad():
        for weights in network.parameters():
            weights += 0.1 * torch.randn_like(weights)
    return network


def write_folder(folder, architecture="predrnn", view=MOVING, *, network=None, ets=0.3, **fit):
    """Optical flow's validation score is 0.2."""
    card = Card(
        architecture=architecture,
        view=view,
        fit=Fit(**ANY_INPUT | fit),
        validation=Validation(
            cases=9,
            network={"mean_ets": ets},
            optical_flow={"mean_ets": 0.2},
        ),
    )
    write_model_folder(network or tiny_network(architecture, guided=view.moving), card, folder)
    return str(folder)

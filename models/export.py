"""From a trained network to a model folder.

The ONNX graph is one step: (`frame`, `guide` if guided, `state_0`, ...) in, and the next frame and
states out. So it serves any number of leads, on any grid made of whole blocks.
"""

import hashlib
import io
import warnings
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from models.card import ONNX_FILE, Card, Graph, write_card
from models.networks.stack import RecurrentStack
from models.runtime.recurrence import Recurrence

_CHECK_LEADS = 3
_TOLERANCE = 1e-3


def write_model_folder(network: RecurrentStack, card: Card, folder: Path) -> Card:
    """Export, check the result against torch, and write it with the completed card."""
    if network.guided != card.view.moving:
        raise ValueError("a moving view needs a guided network, and a plain view a plain one")
    network = deepcopy(network).to("cpu", torch.float32).eval()
    onnx_bytes = _to_onnx(network)
    graph = Graph(
        sha256=hashlib.sha256(onnx_bytes).hexdigest(),
        patch_cells=network.sizes.patch,
        block_cells=network.block_cells,
        reach_cells=network.reach_cells,
    )
    _check_against_torch(network, Recurrence(onnx_bytes, graph, use_gpu=False))
    card = card.model_copy(update={"sizes": network.sizes, "graph": graph})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ONNX_FILE).write_bytes(onnx_bytes)
    write_card(card, folder)
    return card


class _Step(nn.Module):
    def __init__(self, network: RecurrentStack) -> None:
        super().__init__()
        self.network = network

    def forward(self, frame: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        states = list(others)
        guide = states.pop(0) if self.network.guided else None
        frame, states = self.network.step(frame, guide, states)
        return frame, *states


def _to_onnx(network: RecurrentStack) -> bytes:
    frame = torch.zeros(1, 1, 2 * network.block_cells, 3 * network.block_cells)
    frames = {"frame": frame} | ({"guide": frame.clone()} if network.guided else {})
    states = {f"state_{i}": state for i, state in enumerate(network.initial_states(frame))}
    axes = {name: {2: "rows", 3: "columns"} for name in frames}
    axes |= {name: {2: "patch_rows", 3: "patch_columns"} for name in states}
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Step(network).eval(),
            (*frames.values(), *states.values()),
            file,  # type: ignore[arg-type]
            input_names=[*frames, *states],
            output_names=[f"next_{name}" for name in ("frame", *states)],
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,
        )
    return file.getvalue()


def _check_against_torch(network: RecurrentStack, exported: Recurrence) -> None:
    """On an odd grid, of another size than the one that was traced."""
    shape = (3 * network.block_cells + 1, 4 * network.block_cells + 1)
    past, guide = np.random.default_rng(0).random((2, _CHECK_LEADS, *shape), np.float32)
    given = torch.from_numpy(guide)[None] if network.guided else None
    with torch.no_grad():
        expected = network(torch.from_numpy(past)[None], _CHECK_LEADS, given)[0].numpy()
    actual = exported.run(past, _CHECK_LEADS, guide if network.guided else None)
    if not np.allclose(actual, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise ValueError(f"ONNX differs from torch by {np.abs(actual - expected).max():.2g}")

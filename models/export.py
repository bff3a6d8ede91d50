"""From a trained network to a model folder.

A recurrent network's ONNX graph is one step: (`frame`, `guide` if guided, `state_0`, ...) in, and
the next frame and states out. So it serves any number of leads. The U-Net's has `inputs` and
`logits`. Both take any grid made of whole blocks.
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
from models.networks import Network
from models.networks.stack import RecurrentStack
from models.networks.unet import UNet, logits
from models.runtime.recurrence import Recurrence
from models.runtime.single_pass import SinglePass

_CHECK_LEADS = 3
_TOLERANCE = 1e-3


def write_model_folder(network: Network, card: Card, folder: Path) -> Card:
    """Export, check the result against torch, and write it with the completed card."""
    network = deepcopy(network).to("cpu", torch.float32).eval()
    if isinstance(network, UNet):
        onnx_bytes, patch_cells = _unet_to_onnx(network), 1
    elif network.guided == card.view.moving:
        onnx_bytes, patch_cells = _step_to_onnx(network), network.sizes.patch
    else:
        raise ValueError("a moving view needs a guided network, and a plain view a plain one")
    graph = Graph(
        sha256=hashlib.sha256(onnx_bytes).hexdigest(),
        patch_cells=patch_cells,
        block_cells=network.block_cells,
        reach_cells=network.reach_cells,
    )
    _check_against_torch(network, onnx_bytes, graph)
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


class _Logits(nn.Module):
    def __init__(self, network: UNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor) -> Tensor:
        return logits(self.network(inputs))


def _unet_to_onnx(network: UNet) -> bytes:
    inputs = torch.zeros(1, network.inputs, 2 * network.block_cells, 3 * network.block_cells)
    axes = {name: {2: "rows", 3: "columns"} for name in ("inputs", "logits")}
    return _to_onnx(_Logits(network), {"inputs": inputs}, ["logits"], axes)


def _step_to_onnx(network: RecurrentStack) -> bytes:
    frame = torch.zeros(1, 1, 2 * network.block_cells, 3 * network.block_cells)
    frames = {"frame": frame} | ({"guide": frame.clone()} if network.guided else {})
    states = {f"state_{i}": state for i, state in enumerate(network.initial_states(frame))}
    axes = {name: {2: "rows", 3: "columns"} for name in frames}
    axes |= {name: {2: "patch_rows", 3: "patch_columns"} for name in states}
    outputs = [f"next_{name}" for name in ("frame", *states)]
    return _to_onnx(_Step(network), frames | states, outputs, axes)


def _to_onnx(
    module: nn.Module,
    inputs: dict[str, Tensor],
    outputs: list[str],
    axes: dict[str, dict[int, str]],
) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,
        )
    return file.getvalue()


@torch.no_grad()
def _check_against_torch(network: Network, onnx_bytes: bytes, graph: Graph) -> None:
    """On an odd grid, of another size than the one that was traced."""
    block, random = network.block_cells, np.random.default_rng(0)
    shape = (3 * block + 1, 4 * block + 1)
    if isinstance(network, UNet):
        inputs = random.random((network.inputs, *shape), np.float32)
        padded = np.pad(inputs, [(0, 0), (0, block - 1), (0, block - 1)], "edge")
        expected = _Logits(network)(torch.from_numpy(padded)[None])[0, :, *map(slice, shape)]
        actual = SinglePass(onnx_bytes, graph, use_gpu=False).run(inputs)
    else:
        past, guide = random.random((2, _CHECK_LEADS, *shape), np.float32)
        given = torch.from_numpy(guide)[None] if network.guided else None
        expected = network(torch.from_numpy(past)[None], _CHECK_LEADS, given)[0]
        exported = Recurrence(onnx_bytes, graph, use_gpu=False)
        actual = exported.run(past, _CHECK_LEADS, guide if network.guided else None)
    expected = expected.numpy()
    if not np.allclose(actual, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise ValueError(f"ONNX differs from torch by {np.abs(actual - expected).max():.2g}")

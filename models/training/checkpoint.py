"""Weights and the state of a run, read and written without pickle."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import onnx
import torch
from pydantic import BaseModel
from torch import Tensor

from models.card import ONNX_FILE, Card, read_onnx
from models.networks import Network
from rainfront.errors import InputError
from rainfront.publishing import published

_NOISE = 0.01


class Course(BaseModel):
    """How far a run has come."""

    # Tells one run's data and settings from another's. Those of release 0.2.0 have none.
    fingerprint: str | None = None
    step: int = 0
    seconds: float = 0
    losses: list[tuple[int, float]] = []  # on validation, by step

    @property
    def checks_since_best(self) -> int:
        """Of checks that differ only by noise, the later has had more training."""
        good = (1 + _NOISE) * min(loss for _, loss in self.losses)
        return next(n for n, (_, loss) in enumerate(reversed(self.losses)) if loss <= good)


def save_checkpoint(path: Path, course: Course, tensors: dict[str, dict[str, Tensor]]) -> None:
    arrays = {
        f"{group}/{name}": tensor.detach().cpu().numpy()
        for group, named in tensors.items()
        for name, tensor in named.items()
    }
    with published(path) as draft:
        np.savez(draft, course=course.model_dump_json(), allow_pickle=False, **arrays)


def load_checkpoint(path: Path) -> tuple[Course, dict[str, dict[str, Tensor]]]:
    tensors: dict[str, dict[str, Tensor]] = {}
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            for key in set(arrays) - {"course"}:
                group, name = key.split("/")
                tensors.setdefault(group, {})[name] = torch.from_numpy(arrays[key])
            return Course.model_validate_json(str(arrays["course"])), tensors
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        raise InputError(f"{path}: is damaged; remove it to train afresh") from None


def load_exported(network: Network, folder: Path, card: Card) -> None:
    """Take the weights of a model folder, which its ONNX graph holds under their torch names."""
    try:
        graph = onnx.load_from_string(read_onnx(folder, card)).graph
    except (OSError, ValueError):
        path = folder / ONNX_FILE
        raise InputError(f"{path}: is missing, or does not match its card's checksum") from None
    arrays = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    for node in graph.node:
        if node.input and node.input[0] in arrays:
            if node.op_type == "Identity":  # equal weights are stored once
                arrays[node.output[0]] = arrays[node.input[0]]
            elif node.op_type == "Split":  # peepholes lose their name, but their node has a path
                module = ".".join(node.name.split("/")[1:-1])
                arrays[f"network.{module}.peepholes"] = arrays[node.input[0]]
    for name, weights in network.state_dict().items():
        stored = torch.tensor(arrays[f"network.{name}"])
        # Inputs that the stored network lacks start with no say.
        weights.zero_()[*map(slice, stored.shape)] = stored

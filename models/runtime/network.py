"""The forecaster of a model folder."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from models.card import ONNX_FILE, Card
from models.forecaster import UnfitError
from models.preparation import Case
from rainfront.arrays import Floats
from rainfront.frames import Frames

if TYPE_CHECKING:
    from models.runtime.recurrence import Recurrence


class NetworkForecaster:
    """Loads its ONNX file at the first forecast, and keeps it."""

    def __init__(self, name: str, folder: Path, card: Card) -> None:
        self.name, self.folder, self.card = name, folder, card
        self.description = f"{card.architecture} for {card.fit}"

    @property
    def device(self) -> str:
        return self._recurrence.device

    @property
    def weights(self) -> str | None:
        """The start of the ONNX file's SHA-256."""
        return self.card.graph.sha256[:12] if self.card.graph else None

    def predict(self, past: Frames, lead_steps: int) -> Floats:
        if objection := self.card.fit.objection(past, lead_steps):
            raise UnfitError(objection)
        case = Case(self.card.view, past, lead_steps)
        recurrence = self._recurrence
        if case.past.any() or (case.guide is not None and case.guide.any()):
            output = recurrence.run(case.past, case.lead_steps, case.guide)
        else:  # with no rain to go on, a network gives only its bias
            output = np.zeros((case.lead_steps, *case.past.shape[1:]), np.float32)
        if not np.isfinite(output).all():
            raise ValueError("its output holds NaN or infinity")
        return case.rain(output, self.card.calibration)

    @cached_property
    def _recurrence(self) -> "Recurrence":
        from models.runtime.recurrence import load

        onnx_bytes, graph = (self.folder / ONNX_FILE).read_bytes(), self.card.graph
        if graph is None or hashlib.sha256(onnx_bytes).hexdigest() != graph.sha256:
            raise ValueError(f"{ONNX_FILE} is corrupt: it does not match its card's checksum")
        return load(onnx_bytes, graph)

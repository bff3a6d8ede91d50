"""The forecaster of a model folder."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from models.card import Card, Graph, read_onnx
from models.forecaster import UnfitError
from models.outlook.case import OutlookCase
from models.outlook.forecast import outlook_forecast
from models.recurrent_case import RecurrentCase
from rainfront.arrays import Floats
from rainfront.chances import Chances
from rainfront.frames import Frames

if TYPE_CHECKING:
    from models.runtime.recurrence import Recurrence
    from models.runtime.single_pass import SinglePass


class NetworkForecaster:
    """Loads its ONNX file at the first forecast, and keeps it."""

    def __init__(self, name: str, folder: Path, card: Card) -> None:
        self.name, self.folder, self.card = name, folder, card
        self.description = f"{card.architecture} for {card.fit}"

    @property
    def device(self) -> str:
        return (self.single_pass if self.card.view.outlook else self.recurrence).device

    @property
    def weights(self) -> str | None:
        """The start of the ONNX file's SHA-256."""
        return self.card.graph.sha256[:12] if self.card.graph else None

    def predict(self, past: Frames, lead_steps: int) -> Floats:
        return self.predict_with_chances(past, lead_steps)[0]

    def predict_with_chances(self, past: Frames, lead_steps: int) -> tuple[Floats, Chances | None]:
        """There are no probabilities where the network gives none of its own."""
        if objection := self.card.fit.objection(past, lead_steps):
            raise UnfitError(objection)
        if self.card.view.outlook:
            return self._in_one_pass(past, lead_steps)
        return self._step_by_step(past, lead_steps), None

    def _in_one_pass(self, past: Frames, lead_steps: int) -> tuple[Floats, Chances | None]:
        # Loaded even where it is not run, so that broken weights show on a dry day.
        case, network = OutlookCase(self.card.view, past), self.single_pass
        if case.steady:
            return case.flow.forecast(lead_steps), None
        logits = _finite(network.run(case.inputs))
        return outlook_forecast(case, logits, self.card.cutoffs, lead_steps)

    def _step_by_step(self, past: Frames, lead_steps: int) -> Floats:
        case, recurrence = RecurrentCase(self.card.view, past, lead_steps), self.recurrence
        if case.past.any() or (case.guide is not None and case.guide.any()):
            output = _finite(recurrence.run(case.past, case.lead_steps, case.guide))
        else:  # with no rain to go on, a network gives only its bias
            output = np.zeros((case.lead_steps, *case.past.shape[1:]), np.float32)
        return case.rain(output, self.card.calibration)

    @cached_property
    def recurrence(self) -> "Recurrence":
        from models.runtime.loading import Recurrence, load

        return load(Recurrence, *self._exported())

    @cached_property
    def single_pass(self) -> "SinglePass":
        from models.runtime.loading import SinglePass, load

        return load(SinglePass, *self._exported())

    def _exported(self) -> tuple[bytes, Graph]:
        onnx_bytes = read_onnx(self.folder, self.card)
        assert self.card.graph
        return onnx_bytes, self.card.graph


def _finite(output: Floats) -> Floats:
    if not np.isfinite(output).all():
        raise ValueError("its output holds NaN or infinity")
    return output

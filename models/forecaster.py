"""The one interface of every forecaster."""

from typing import Protocol

from rainfront.arrays import Floats
from rainfront.frames import Frames


class UnfitError(Exception):
    """The model is sound, but cannot forecast from this input. The message says why."""


class Forecaster(Protocol):
    name: str
    description: str

    def predict(self, past: Frames, lead_steps: int) -> Floats:
        """Rates in mm/h for the next steps, as a new float32 (lead, row, column) array.

        `past` is one step apart, oldest first, and ends at the issue time. A frame that is
        missing, the last included, is all NaN. What cannot be forecast is NaN too.
        """
        ...

"""The one interface of every forecaster."""

from typing import Protocol

import numpy as np

from rainfront.arrays import Floats
from rainfront.frames import Frames
from rainfront.times import MINUTE_S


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


def future_frames(past: Frames, rates_mm_h: Floats) -> Frames:
    """The rates of a forecast, as the frames that follow `past`."""
    times = past.times[-1] + past.step_min * MINUTE_S * np.arange(1, len(rates_mm_h) + 1)
    return Frames(past.grid, past.step_min, times, rates_mm_h, past.observed_by)

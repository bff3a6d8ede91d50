"""Forecasters that need no training."""

import numpy as np

from rainfront.arrays import Floats
from rainfront.frames import Frames


class Persistence:
    name = "persistence"
    description = "The last frame, held still: the baseline to beat"

    def predict(self, past: Frames, lead_steps: int) -> Floats:
        return np.repeat(past.rates_mm_h[-1:], lead_steps, axis=0)


class OpticalFlow(Persistence):
    name = "optical-flow"
    description = "Lucas-Kanade motion and semi-Lagrangian advection"

"""One forecast's frames, as the network reads them and as it is judged on them."""

import math
from functools import cached_property

import numpy as np

from models.card import View
from models.extrapolation import Flow
from models.forecaster import UnfitError
from models.outlook import events
from models.outlook.context import context
from models.outlook.evidence import evidence
from rainfront.arrays import Floats
from rainfront.chances import mesh_cells
from rainfront.flow.smoothing import coarse_shape
from rainfront.frames import Frames


class OutlookCase:
    def __init__(self, view: View, past: Frames) -> None:
        if np.isnan(past.rates_mm_h[-1]).all():
            raise UnfitError("the latest frame is missing")
        self._view, self.past, self.flow = view, past, Flow(past)
        cells = (view.cell_km or 0) / np.array(past.grid.cell_km)
        self._mesh = coarse_shape(past.grid.shape, cells)
        mesh = past.grid.remeshed(*self._mesh)
        self.cell_km2 = math.prod(mesh.cell_km)
        self._rows, self._columns = mesh_cells(past.grid, mesh)

    @property
    def steady(self) -> bool:
        """Nothing has changed but by moving, as when it is dry, so the network is not needed."""
        return not self.flow.unsteadiness

    @cached_property
    def inputs(self) -> Floats:
        """(field, row, column): the evidence, and then the context."""
        values = self._view.normalisation.to_values(evidence(self.past, self.flow, self._mesh))
        return np.concatenate([values, context(self.past, self._mesh, self._view.channels)])

    def observed(self, future_mm_h: Floats) -> Floats:
        """What each ladder of events is about."""
        return events.observed_fields(self.sampled(future_mm_h), self.past.step_min)

    def sampled(self, fields: np.ndarray) -> np.ndarray:
        """(..., row, column) at the centres of the network's cells; a mean would flatten peaks."""
        return fields[..., self._rows[:, None], self._columns]

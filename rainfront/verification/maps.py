"""ETS maps: a contingency table of hourly totals for each cell, pooled over cases."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rainfront.arrays import Floats, Integers
from rainfront.domain import VerifySettings
from rainfront.errors import InputError
from rainfront.frames import Forecast
from rainfront.grid import Grid
from rainfront.verification.cases import Truth, reaches
from rainfront.verification.packing import pack, unpack
from rainfront.verification.pointwise import equitable_threat


class Layer(NamedTuple):
    """The label of a grid of counts. That of "cases" serves all the thresholds scored with it."""

    name: str
    lead_min: int
    thresholds_mm: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class EtsMap:
    """One model's counts, each in the narrowest type that holds it; `EtsMap(grid)` is empty.

    Layers with no event are left out, so a dry case holds only where it was observed.
    """

    grid: Grid
    layers: dict[Layer, Integers] = field(default_factory=dict)

    def __add__(self, other: "EtsMap") -> "EtsMap":
        if self.grid != other.grid:
            raise InputError("ETS maps on different grids cannot be pooled")
        layers = self.layers.copy()
        for layer, counts in other.layers.items():
            if layer in layers:
                wide_enough = np.min_scalar_type(int(layers[layer].max()) + int(counts.max()))
                counts = np.add(layers[layer], counts, dtype=wide_enough)
            layers[layer] = counts
        return EtsMap(self.grid, layers)

    @property
    def leads_min(self) -> list[int]:
        return sorted({layer.lead_min for layer in self.layers})

    @property
    def thresholds_mm(self) -> list[float]:
        return sorted({threshold for layer in self.layers for threshold in layer.thresholds_mm})

    def ets(self) -> Floats:
        """(lead, threshold, row, column); NaN where it is undefined."""
        ets = np.empty(self._shape, np.float32)
        for index in np.ndindex(ets.shape[:2]):
            names = ("cases", "hits", "forecast_events", "events")
            ets[index] = equitable_threat(*(self._counts(name, *index) for name in names))
        return ets

    def events(self) -> Integers:
        """(lead, threshold, row, column) counts of the observed events behind `ets`."""
        events = np.empty(self._shape, np.int32)
        for index in np.ndindex(events.shape[:2]):
            events[index] = self._counts("events", *index)
        return events

    def to_bytes(self) -> bytes:
        layers = [(*layer, counts.dtype.str) for layer, counts in self.layers.items()]
        return pack([self.grid.model_dump(), layers], self.layers.values())

    @classmethod
    def from_bytes(cls, data: bytes) -> "EtsMap":
        header, body = unpack(data)
        settings, labels = json.loads(header)
        grid, layers, start = Grid(**settings), {}, 0
        for name, lead_min, thresholds_mm, dtype in labels:
            counts = np.frombuffer(body, dtype, grid.rows * grid.columns, start)
            layers[Layer(name, lead_min, tuple(thresholds_mm))] = counts.reshape(grid.shape)
            start += counts.nbytes
        return cls(grid, layers)

    @property
    def _shape(self) -> tuple[int, ...]:
        return len(self.leads_min), len(self.thresholds_mm), *self.grid.shape

    def _counts(self, name: str, lead: int, threshold: int) -> Floats:
        lead_min, threshold_mm = self.leads_min[lead], self.thresholds_mm[threshold]
        total = np.zeros(self.grid.shape)
        for layer, counts in self.layers.items():
            is_wanted = layer.name == name and layer.lead_min == lead_min
            if is_wanted and threshold_mm in layer.thresholds_mm:
                total += counts
        return total


def map_forecast(forecast: Forecast, truth: Truth, settings: VerifySettings) -> EtsMap:
    """The counts of one case, against the grid."""
    truth.check(forecast)
    hourly, thresholds_mm = truth.hourly_grid, settings.hourly_thresholds_mm
    if hourly is None:
        return EtsMap(truth.observed.grid)
    layers: dict[Layer, Integers] = {}
    for n, lead_min in enumerate(hourly.leads_min):
        pair = hourly.pair(forecast, slice(n, n + 1))
        layers[Layer("cases", lead_min, thresholds_mm)] = pair.known[0].view(np.uint8)
        for threshold in thresholds_mm:
            said, seen = reaches(pair.forecast[0], threshold), reaches(pair.observed[0], threshold)
            for name, mask in (("hits", said & seen), ("forecast_events", said), ("events", seen)):
                if mask.any():
                    layers[Layer(name, lead_min, (threshold,))] = mask.view(np.uint8)
    return EtsMap(truth.observed.grid, layers)

"""The cells of many watches side by side, so that one array operation serves them all."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rainfront.arrays import Floats, Mask
from rainfront.frames import Forecast
from rainfront.watches.areas import Footprint

Window = tuple[slice, slice]


class Step(NamedTuple):
    """One value for each cell of each footprint, in their order."""

    rates_mm_h: Floats  # 0 where there is none
    missing: Mask
    unknown: Mask  # those, and the rates that stand in for a probability


class Cells:
    def __init__(self, footprints: Sequence[Footprint], window: Window) -> None:
        """Fields will be given for the `window` of the grid, which holds every footprint."""
        rows, columns = window
        self._rows = np.concatenate([each.rows for each in footprints]) - rows.start
        self._columns = np.concatenate([each.columns for each in footprints]) - columns.start
        self._flat = self._rows * (columns.stop - columns.start) + self._columns
        self._weights = np.concatenate([each.weights for each in footprints], dtype=np.float32)
        self._starts = np.cumsum([0, *(len(each.weights) for each in footprints[:-1])])
        self._inside = np.add.reduceat(self._weights, self._starts)
        self._outside = 1 - np.array([each.inside_fraction for each in footprints])

    def __len__(self) -> int:
        return len(self._flat)

    def pick(self, field: Floats) -> Step:
        rates = field.take(self._flat, mode="wrap")  # all are in range; "wrap" skips the check
        missing = np.isnan(rates)
        np.copyto(rates, 0, where=missing)
        return Step(rates, missing, missing)

    def greatest(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self._starts)

    def sample(self, step: Step, statistic: str) -> Floats:
        """(2, footprint): the mean or maximum of the rates there are, and the unknown share."""
        if statistic == "max":
            found = self.greatest(step.rates_mm_h)
        else:
            share = self._weighed(~step.missing) if step.missing.any() else self._inside
            found = self._weighed(step.rates_mm_h) / np.where(share > 0, share, 1)
        unknown = self._weighed(step.unknown) if step.unknown.any() else 0
        return np.array([found, np.minimum(unknown + self._outside, 1)])

    def _weighed(self, values: Floats | Mask) -> Floats:
        return np.add.reduceat(self._weights * values, self._starts)

    def forecast_steps(
        self, forecast: Forecast, steps: int, probability: float | None
    ) -> Iterator[Step]:
        """With a `probability`, the rain that is reached with it."""
        fields = forecast.frames.rates_mm_h[:steps]
        if probability is None:
            yield from map(self.pick, fields)
            return
        in_hour = 60 // forecast.frames.step_min
        reached_mm = self._reached_mm(forecast, probability)
        for start in range(0, steps, in_hour):
            picked = list(map(self.pick, forecast.frames.rates_mm_h[start : start + in_hour]))
            hour_mm = next(reached_mm, np.full(len(self), np.nan, np.float32))
            yield from _scaled(picked, hour_mm * in_hour)[: steps - start]

    def _reached_mm(self, forecast: Forecast, probability: float) -> Iterator[Floats]:
        if chances := forecast.chances:
            rows, columns = chances.cells(forecast.frames.grid)
            on_mesh = (rows * chances.grid.columns)[self._rows] + columns[self._columns]
            yield from (hour.take(on_mesh) for hour in chances.total_reached(probability))


def _scaled(steps: list[Step], wanted: Floats) -> list[Step]:
    """Change an hour's rates in place so that they sum to `wanted`, where that is known.

    More rain is spread evenly: in proportion, a trace in one step would become a cloudburst.
    """
    present = sum((step.rates_mm_h for step in steps), np.float32(0))
    unstated = np.isnan(wanted)
    wanted = np.where(unstated, present, wanted)
    kept = np.minimum(wanted / np.maximum(present, 1e-6), 1)
    added = np.maximum(wanted - present, 0) / len(steps)
    for rates, missing, _ in steps:
        rates *= kept
        rates += added
        np.copyto(rates, 0, where=missing)
    return [step._replace(unknown=step.missing | unstated) for step in steps]

"""The cells of many watches side by side, so that one array operation serves them all."""

from collections.abc import Iterator, Sequence

import numpy as np

from rainfront.arrays import Floats, Mask
from rainfront.frames import Forecast
from rainfront.watches.areas import Footprint

Window = tuple[slice, slice]


class Cells:
    """`values` are one number for each cell of each footprint, in their order."""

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

    def pick(self, field: Floats) -> tuple[Floats, Mask]:
        """The values, with 0 for unknown ones, and which those are."""
        values = field.take(self._flat, mode="wrap")  # all are in range; "wrap" skips the check
        unknown = np.isnan(values)
        np.copyto(values, 0, where=unknown)
        return values, unknown

    def greatest(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self._starts)

    def sample(self, values: Floats, unknown: Mask, statistic: str) -> Floats:
        """(2, footprint): the mean or maximum of the known part, and the unknown share."""
        hidden = np.add.reduceat(self._weights * unknown, self._starts) if unknown.any() else 0
        if statistic == "max":
            found = self.greatest(values)
        else:
            total = np.add.reduceat(self._weights * values, self._starts)
            found = total / np.maximum(self._inside - hidden, 1e-6)
        return np.array([found, np.minimum(hidden + self._outside, 1)])

    def forecast_steps(
        self, forecast: Forecast, steps: int, probability: float | None
    ) -> Iterator[tuple[Floats, Mask]]:
        """As `pick`, for each step. With a `probability`, the rain that is reached with it."""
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


def _scaled(steps: list[tuple[Floats, Mask]], wanted: Floats) -> list[tuple[Floats, Mask]]:
    """Change an hour's rates in place so that they sum to `wanted`, where that is known.

    More rain is spread evenly: in proportion, a trace in one step would become a cloudburst.
    """
    present = sum((rates for rates, _ in steps), np.float32(0))
    unstated = np.isnan(wanted)
    wanted = np.where(unstated, present, wanted)
    kept = np.minimum(wanted / np.maximum(present, 1e-6), 1)
    added = np.maximum(wanted - present, 0) / len(steps)
    for rates, unknown in steps:
        rates *= kept
        rates += added
        unknown |= unstated
        np.copyto(rates, 0, where=unknown & ~unstated)
    return steps

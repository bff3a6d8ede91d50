"""Probabilities that rain reaches a rate or an hourly total."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rainfront.arrays import Floats, Integers
from rainfront.grid import Grid

TOTALS_MM = (0.1, 1.0, 2.5, 8.0, 15.0, 25.0, 40.0)
RATES_MM_H = (0.1, 1.0, 5.0, 15.0)
MESH_KM = 4
UNKNOWN_PERCENT = 127

# Past the last threshold the odds fall with this power of the amount, from at most 99 to 1.
_TAIL_POWER = 3
_SUREST = 0.99
# A cell centre on the edge of a mesh cell must fall the same way in every crop of the two grids.
_TIE_CELLS = 1e-6
_PROBABILITIES = np.r_[np.arange(101) / 100, np.full(155, np.nan)].astype(np.float32)


@dataclass(frozen=True)
class Chances:
    """Float32 from 0 to 1, never rising with the threshold, and NaN where unknown.

    Probabilities are smooth, so their `grid` may be a coarser one over the forecast's area.
    Each cell of the forecast has those of the mesh cell that holds its centre.
    """

    grid: Grid
    totals: Floats  # (whole hour, TOTALS_MM, row, column)
    rates: Floats  # (lead, RATES_MM_H, row, column)

    @classmethod
    def tidied(cls, grid: Grid, totals: Floats, rates: Floats) -> Self:
        """From raw float32 arrays, which are put in order and rounded in place."""
        for fields in (*totals, *rates):
            for lower, higher in pairwise(fields):
                np.minimum(lower, higher, out=higher)
            fields[:] = rounded_chance(fields)
        return cls(grid, totals, rates)

    def of_total(self, amount_mm: float) -> Floats:
        """(hour, row, column) probabilities that an hour brings this much or more."""
        return exceedance(self.totals, TOTALS_MM, amount_mm)

    def of_rate(self, rate_mm_h: float) -> Floats:
        """(lead, row, column) probabilities that a step has this mean rate or more."""
        return exceedance(self.rates, RATES_MM_H, rate_mm_h)

    def total_reached(self, probability: float) -> Floats:
        """(hour, row, column) mm that are reached with this probability: `of_total` inverted."""
        return amount_reached(self.totals, TOTALS_MM, probability)

    def cells(self, grid: Grid) -> tuple[Integers, Integers]:
        """The mesh's row for each row of `grid`, and its column for each column."""
        return mesh_cells(self.grid, grid)

    def spread(self, fields: np.ndarray, grid: Grid) -> np.ndarray:
        """(..., row, column) `fields` of the mesh, on the forecast's grid or a crop of it."""
        if grid == self.grid:
            return fields
        rows, columns = self.cells(grid)
        return fields.take(columns, axis=-1).take(rows, axis=-2)


@lru_cache(maxsize=64)
def mesh_for(grid: Grid) -> Grid:
    """Cells of about `MESH_KM` over the same area, or the grid's own if they are no finer."""
    rows, columns = (
        math.ceil(count / max(1, round(MESH_KM / size_km)))
        for count, size_km in zip(grid.shape, grid.cell_km, strict=True)
    )
    return grid if (rows, columns) == grid.shape else grid.remeshed(rows, columns)


def mesh_cells(mesh: Grid, grid: Grid) -> tuple[Integers, Integers]:
    """The row of `mesh` that holds each row of `grid`, and likewise the columns."""
    rows = np.floor((grid.y - mesh.y_first) / mesh.dy + 0.5 + _TIE_CELLS)
    columns = np.floor((grid.x - mesh.x_first) / mesh.dx + 0.5 + _TIE_CELLS)
    return rows.astype(int), columns.astype(int)


def exceedance(probabilities: Floats, thresholds: tuple[float, ...], amount: float) -> Floats:
    """The probability of any amount, from those of the `thresholds` along axis 1.

    It is linear in the amount's logarithm between them, and that of the first below it.

    >>> exceedance(np.float32([[0.9, 0.5]]), (1.0, 4.0), 2.0)
    array([0.7], dtype=float32)
    """
    below = max(0, bisect_right(thresholds, amount) - 1)
    chance = probabilities[:, below]
    if amount <= thresholds[below]:
        return chance
    if below == len(thresholds) - 1:
        odds = _odds(chance) * (thresholds[-1] / amount) ** _TAIL_POWER
        return rounded_chance(odds / (1 + odds))
    low, high = thresholds[below : below + 2]
    share = math.log(amount / low) / math.log(high / low)
    return rounded_chance(chance + share * (probabilities[:, below + 1] - chance))


def amount_reached(probabilities: Floats, thresholds: tuple[float, ...], chance: float) -> Floats:
    """The largest amount whose `exceedance` is `chance` or more; 0 if the first threshold's is not.

    >>> amount_reached(np.float32([[0.9, 0.5], [0.6, 0.1]]), (1.0, 4.0), 0.7).round(3)
    array([2., 0.], dtype=float32)
    """
    wanted = np.float32(chance)
    passed = (probabilities >= wanted).sum(axis=1, dtype=np.int8)
    last = len(thresholds) - 1
    below, above = np.maximum(passed - 1, 0), np.minimum(passed, last)
    before, after = (
        np.take_along_axis(probabilities, index[:, None], axis=1)[:, 0] for index in (below, above)
    )
    levels = np.array(thresholds, np.float32)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        between = (levels[above] / levels[below]) ** ((before - wanted) / (before - after))
        beyond = (_odds(before) / _odds(wanted)) ** np.float32(1 / _TAIL_POWER)
    amounts = levels[below] * np.where(passed > last, beyond, between)
    return np.where(passed > 0, amounts, 0 * before)  # NaN stays


def _odds(chance: Floats | np.floating) -> Floats:
    chance = np.minimum(chance, _SUREST)
    return chance / (1 - chance)


def rounded_chance(probabilities: Floats) -> Floats:
    """In whole percent, as stored, so that the service and the commands give the same numbers."""
    percent = np.clip(probabilities, 0, 1, dtype=np.float32)
    percent *= 100
    return np.divide(np.rint(percent, out=percent), 100, out=percent)


def to_percent(probabilities: Floats) -> NDArray[np.uint8]:
    percent = np.clip(probabilities, 0, 1, dtype=np.float32)
    percent *= 100
    np.rint(percent, out=percent)
    return np.fmin(percent, UNKNOWN_PERCENT, out=percent).astype(np.uint8)  # fmin replaces NaN


def from_percent(percent: NDArray[np.uint8]) -> Floats:
    return _PROBABILITIES.take(percent, mode="wrap")

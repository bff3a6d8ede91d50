"""A forecast's probabilities, for each hour and each lead."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from rainfront.arrays import Floats, Integers
from rainfront.chances.mesh import mesh_cells
from rainfront.chances.percent import rounded_chance
from rainfront.chances.thresholds import RATES_MM_H, TOTALS_MM, amount_reached, exceedance
from rainfront.grid import Grid


@dataclass(frozen=True)
class Chances:
    """Float32 from 0 to 1, never rising with the threshold, and NaN where unknown.

    `grid` is a mesh over the forecast's area. Each cell of the forecast has the probabilities of
    the mesh cell that holds its centre.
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

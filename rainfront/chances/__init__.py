"""Probabilities that rain reaches a rate or an hourly total."""

from dataclasses import dataclass

from rainfront.arrays import Floats
from rainfront.grid import Grid

TOTALS_MM = (0.1, 1.0, 2.5, 8.0, 15.0, 25.0, 40.0)
RATES_MM_H = (0.1, 1.0, 5.0, 15.0)


@dataclass(frozen=True)
class Chances:
    """Float32 from 0 to 1, never rising with the threshold, and NaN where unknown.

    Probabilities are smooth, so their `grid` may be a coarser one over the forecast's area.
    """

    grid: Grid
    totals: Floats  # (whole hour, TOTALS_MM, row, column)
    rates: Floats  # (lead, RATES_MM_H, row, column)

"""Probabilities that rain reaches a rate or an hourly total."""

from rainfront.chances.fields import Chances
from rainfront.chances.mesh import mesh_cells, mesh_for
from rainfront.chances.percent import UNKNOWN_PERCENT, from_percent, to_percent
from rainfront.chances.thresholds import RATES_MM_H, TOTALS_MM, exceedance

__all__ = [
    "RATES_MM_H",
    "TOTALS_MM",
    "UNKNOWN_PERCENT",
    "Chances",
    "exceedance",
    "from_percent",
    "mesh_cells",
    "mesh_for",
    "to_percent",
]

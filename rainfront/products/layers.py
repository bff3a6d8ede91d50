"""The kinds of map that tiles and GeoTIFFs show, and the values of one map."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from rainfront.arrays import Floats
from rainfront.chances import RATES_MM_H, TOTALS_MM
from rainfront.products.colours import PROBABILITY, RAIN, Scale

RainLayer: TypeAlias = Literal["rate", "total"]
LayerName: TypeAlias = Literal[RainLayer, "rate-probability", "total-probability"]


@dataclass(frozen=True)
class Layer:
    title: str
    unit: str
    scale: Scale
    below: str  # what a value under the scale means
    thresholds: tuple[float, ...] = ()
    threshold_unit: str | None = None


_UNLIKELY = f"under {PROBABILITY.levels[0]:.0%}"
LAYERS: dict[LayerName, Layer] = {
    "rate": Layer("Rain rate", "mm/h", RAIN, "dry"),
    "total": Layer("Rain total", "mm", RAIN, "dry"),
    "rate-probability": Layer(
        "Probability of a rain rate", "1", PROBABILITY, _UNLIKELY, RATES_MM_H, "mm/h"
    ),
    "total-probability": Layer(
        "Probability of an hour's total", "1", PROBABILITY, _UNLIKELY, TOTALS_MM, "mm"
    ),
}


@dataclass(frozen=True)
class Field:
    """Float32 (row, column). Only a total has a `known_fraction`, the share of its steps."""

    values: Floats
    known_fraction: Floats | None = None


class RunningTotal:
    """`known_total` for more frames than memory holds at once."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._sum_mm_h = np.zeros(shape)
        self._known_steps = np.zeros(shape, np.uint16)

    def add(self, rates_mm_h: Floats, rows: slice = slice(None)) -> None:
        self._sum_mm_h[rows] += np.fmax(rates_mm_h, np.zeros_like(rates_mm_h))
        self._known_steps[rows] += ~np.isnan(rates_mm_h)

    def over(self, steps: int, step_min: int) -> Field:
        # Rounded, or ten steps of 0.01 mm might fall short of the colour for 0.1 mm.
        total_mm = np.round(self._sum_mm_h * (step_min / 60), 4).astype(np.float32)
        total_mm[self._known_steps == 0] = np.nan
        return Field(total_mm, self._known_steps / np.float32(steps))

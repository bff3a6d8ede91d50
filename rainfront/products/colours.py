"""The colours of rain and of its probability.

Each scale darkens steadily, so its order needs no colour vision.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rainfront.arrays import Floats
from rainfront.frames import WET_MM_H

RATE_LEVELS_MM_H = (WET_MM_H, 1.0, 2.5, 5.0, 10.0, 25.0, 50.0)

DRY_COLOUR = "#ffffff"
UNKNOWN_COLOUR = "#e2e2e2"
HATCH_COLOUR = "#8c8c8c"

DRY, UNKNOWN = 0, 1


@dataclass(frozen=True)
class Scale:
    """Each colour runs from its level up to the next."""

    levels: tuple[float, ...]
    colours: tuple[str, ...]

    @property
    def palette(self) -> tuple[str, ...]:
        """By class. Of two classes, the higher is the one that must not be overlooked."""
        return DRY_COLOUR, UNKNOWN_COLOUR, *self.colours

    def classes(self, values: Floats) -> NDArray[np.uint8]:
        """Indices into `palette`.

        >>> RAIN.classes(np.array([0, 0.09, np.nan, 0.1, 1, 500]))
        array([0, 0, 1, 2, 3, 9], dtype=uint8)
        """
        values = np.asarray(values, np.float32)
        classes = (~(values < np.float32(self.levels[0]))).view(np.uint8)
        for level in np.array(self.levels, np.float32):
            classes += (values >= level).view(np.uint8)
        return classes


# For rates in mm/h and totals in mm.
RAIN = Scale(
    (*RATE_LEVELS_MM_H, 100.0),
    ("#d9efb3", "#97d6b4", "#4db6c6", "#2a8bc4", "#3c5cb4", "#602f94", "#560738", "#14000a"),
)
PROBABILITY = Scale(
    (0.05, 0.1, 0.2, 0.4, 0.6, 0.8),
    ("#ffe9a3", "#fdc96b", "#f79f40", "#e46e2a", "#b93e22", "#741420"),
)

"""The colours of rain. They darken steadily, so their order needs no colour vision."""

import numpy as np
from numpy.typing import NDArray

from rainfront.arrays import Floats
from rainfront.products.contours import DEFAULT_LEVELS_MM_H

# In mm/h, or mm in an hour. Each colour runs from its level up to the next.
LEVELS = DEFAULT_LEVELS_MM_H
RAIN_COLOURS = ("#d9efb3", "#97d6b4", "#4db6c6", "#2a8bc4", "#3c5cb4", "#602f94", "#4a0635")
DRY_COLOUR = "#ffffff"
UNKNOWN_COLOUR = "#e2e2e2"

DRY, UNKNOWN = 0, 1
# By class. Of two classes, the higher is the one that must not be overlooked.
COLOURS = (DRY_COLOUR, UNKNOWN_COLOUR, *RAIN_COLOURS)


def rain_classes(rain: Floats) -> NDArray[np.uint8]:
    """Indices into `COLOURS`.

    >>> rain_classes(np.array([0, 0.09, np.nan, 0.1, 1, 500]))
    array([0, 0, 1, 2, 3, 8], dtype=uint8)
    """
    rain = np.asarray(rain, np.float32)
    classes = (~(rain < np.float32(LEVELS[0]))).astype(np.uint8)
    for level in np.array(LEVELS, np.float32):
        classes += rain >= level
    return classes

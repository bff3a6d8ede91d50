"""Map tiles as PNG: dry is clear, and what is unknown is hatched.

A cell's mark is twice its class on a scale, plus one if it lacks some steps. So the highest mark
under a pixel is the one that must not be overlooked, and it keeps its hatching.
"""

import io
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from rainfront.products import colours
from rainfront.products.colours import Scale
from rainfront.products.layers import Field
from rainfront.products.tile_cover import TILE_PIXELS

CLEAR = 2 * colours.DRY
HATCHED = 2 * colours.UNKNOWN + 1

_UNKNOWN_ALPHA = 64  # of the hatching's grey: over white, it gives the colour for unknown
_LINE_ALPHA = 200
# The spacing divides the tile's side, so the lines run on from tile to tile.
_PIXELS = np.arange(TILE_PIXELS)
_HATCHING = ((_PIXELS[:, None] + _PIXELS) % 8 == 0).view(np.uint8)
_CROSSES = ((_PIXELS[:, None] + _PIXELS) % 8 == 0) | ((_PIXELS[:, None] - _PIXELS) % 8 == 0)


def cell_marks(scale: Scale, field: Field) -> NDArray[np.uint8]:
    classes, known = scale.classes(field.values), field.known_fraction
    flags = (classes == colours.UNKNOWN if known is None else known < 1).view(np.uint8)
    return 2 * np.maximum(classes, flags) + flags


def tile_png(scale: Scale, marks: NDArray[np.uint8], *, crossed_out: bool) -> bytes:
    """`marks` has one for each pixel."""
    # In the palette, a class's fill is followed by the colour of a line across it.
    indices = (marks & 0xFE) | (_CROSSES.view(np.uint8) if crossed_out else marks & _HATCHING)
    image = Image.fromarray(indices)
    image.putpalette(_palette(scale), "RGBA")
    image.save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


@cache
def _palette(scale: Scale) -> bytes:
    fills = np.array([ImageColor.getcolor(colour, "RGBA") for colour in scale.palette])
    hatch = np.array(ImageColor.getcolor(colours.HATCH_COLOUR, "RGBA"))
    # Some of the rain's colour shows in a line, which may be all that covers a small cell.
    lines = (fills + 2 * hatch) // 3
    without_rain = [colours.DRY, colours.UNKNOWN]
    lines[without_rain] = fills[colours.UNKNOWN] = *hatch[:3], _LINE_ALPHA
    fills[without_rain, 3] = 0, _UNKNOWN_ALPHA
    return np.stack([fills, lines], axis=1).astype(np.uint8).tobytes()

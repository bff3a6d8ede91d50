"""Reads tiles as a map client does, with PROJ's Web Mercator and not the product's formulas."""

import io

import numpy as np
from PIL import Image
from pyproj import Transformer

TO_MERCATOR = Transformer.from_crs(4326, 3857, always_xy=True)
WORLD_M = 2 * TO_MERCATOR.transform(180, 0)[0]


def locate(lon, lat, zoom):
    """The (zoom, x, y) of a place's tile, and its (row, column) there."""
    east_m, north_m = TO_MERCATOR.transform((lon + 180) % 360 - 180, lat)
    x, column = divmod(int((0.5 + east_m / WORLD_M) * 256 * 2**zoom), 256)
    y, row = divmod(int((0.5 - north_m / WORLD_M) * 256 * 2**zoom), 256)
    return (zoom, x, y), (row, column)


def pixel_centres(zoom, x, y):
    """(lon, lat) of each pixel."""
    across, down = (((first + (np.arange(256) + 0.5) / 256) / 2**zoom - 0.5) for first in (x, y))
    return TO_MERCATOR.transform(
        *np.meshgrid(across * WORLD_M, -down * WORLD_M), direction="INVERSE"
    )


def colours_of(reply):
    """Each pixel as `#rrggbb` where opaque, `clear`, or `grey` for what lies between."""
    assert (reply.status_code, reply.headers["Content-Type"]) == (200, "image/png"), reply.text
    rgba = np.asarray(Image.open(io.BytesIO(reply.content)).convert("RGBA"))
    assert rgba.shape == (256, 256, 4)
    found, places = np.unique(rgba.view(">u4")[..., 0], return_inverse=True)
    names = [{0: "clear", 255: f"#{each >> 8:06x}"}.get(each & 255, "grey") for each in found]
    return np.array(names)[places]

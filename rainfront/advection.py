"""Semi-Lagrangian advection: each cell takes the rain from where its path began.

Motion is float32 (row, column, 2): the columns and rows of the rain's grid crossed in a minute.
It covers the same area as that grid, on a mesh of any coarseness, and does not change with time.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from rainfront.arrays import Floats
from rainfront.smoothing import resize

# Paths are followed in pieces no longer than this, so that they can curve.
_PIECE_MIN = 15


def advect(field: Floats, motion: Floats, minutes: float) -> Floats:
    """The float32 (row, column) field `minutes` later, or earlier if they are negative.

    >>> eastward = np.array([[[0.5, 0]]], np.float32)
    >>> advect(np.array([[1, 2, 3]], np.float32), eastward, minutes=2)
    array([[nan,  1.,  2.]], dtype=float32)
    """
    return sample(field, next(origins(motion, field.shape, minutes)))


def origins(motion: Floats, shape: tuple[int, ...], step_min: float) -> Iterator[Floats]:
    """For one step after another, the (column, row) from which each cell's rain set out.

    Sampling the first field at these, not the result of the step before, keeps it sharp.
    """
    cells, nodes = positions(shape), positions(motion.shape)
    nodes_per_cell = np.divide(motion.shape[1::-1], shape[::-1], dtype=np.float32)
    pieces = max(1, math.ceil(abs(step_min) / _PIECE_MIN))
    piece = motion * np.float32(step_min / pieces)
    travelled = np.zeros_like(motion)
    while True:
        for _ in range(pieces):
            midway = travelled + _along_path(piece, nodes - travelled * nodes_per_cell) / 2
            travelled += _along_path(piece, nodes - midway * nodes_per_cell)
        origin = resize(travelled, shape)
        yield np.subtract(cells, origin, out=origin)


def sample(field: Floats, points: Floats) -> Floats:
    """Bilinear values at (column, row) points; NaN in an unknown cell or off the grid."""
    blended, nearest = (
        cv2.remap(field, points, None, method, borderValue=math.nan)
        for method in (cv2.INTER_LINEAR, cv2.INTER_NEAREST)
    )
    # An unknown neighbour spoils a blend even at weight 0, and would eat into the known area.
    np.copyto(blended, nearest, where=np.isnan(blended))
    return blended


def positions(shape: tuple[int, ...]) -> Floats:
    """The (column, row) of every cell."""
    rows, columns = np.indices(shape[:2], np.float32)
    return cv2.merge([columns, rows])


def _along_path(piece: Floats, points: Floats) -> Floats:
    return cv2.remap(piece, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

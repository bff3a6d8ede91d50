"""Semi-Lagrangian advection: each cell takes the rain from where its path began.

Motion is float32 (row, column, 2): the columns and rows of the rain's grid crossed in a minute.
It covers the same area as that grid, on a mesh of any coarseness, and does not change with time.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import cv2
import numpy as np

from rainfront.arrays import Floats
from rainfront.flow.smoothing import resize

# Two float32 (row, column) arrays: from each cell to a point so many columns and rows away.
Offsets: TypeAlias = Sequence[Floats]

# Paths are followed in pieces no longer than this, so that they can curve.
_PIECE_MIN = 15


def advect(field: Floats, motion: Floats, minutes: float) -> Floats:
    """The float32 (row, column) field `minutes` later, or earlier if they are negative.

    >>> eastward = np.array([[[0.5, 0]]], np.float32)
    >>> advect(np.array([[1, 2, 3]], np.float32), eastward, minutes=2)
    array([[nan,  1.,  2.]], dtype=float32)
    """
    return sample(field, next(origins(motion, field.shape, minutes)))


def on_mesh(motion: Floats, shape: tuple[int, int], mesh: tuple[int, int]) -> Floats:
    """The motion of a grid of that `shape`, in the cells of another mesh over the same area."""
    return motion * np.divide(mesh, shape, dtype=np.float32)[::-1]


def origins(motion: Floats, shape: tuple[int, ...], step_min: float) -> Iterator[Offsets]:
    """For one step after another, the offsets to where each cell's rain set out.

    Sampling the first field at these, not the result of the step before, keeps it sharp.
    """
    nodes_per_cell = np.divide(motion.shape[1::-1], shape[::-1], dtype=np.float32)
    pieces = max(1, math.ceil(abs(step_min) / _PIECE_MIN))
    back = motion * np.float32(-step_min / pieces)

    def back_from(offsets: Floats) -> Floats:
        across, down = split(offsets * nodes_per_cell)
        method = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
        return np.asarray(cv2.remap(back, across, down, method, borderMode=cv2.BORDER_REPLICATE))

    offsets = np.zeros_like(motion)
    while True:
        for _ in range(pieces):
            offsets += back_from(offsets + back_from(offsets) / 2)  # the midpoint rule
        yield [resize(component, shape) for component in split(offsets)]


def sample(field: Floats, offsets: Offsets, out: Floats | None = None) -> Floats:
    """Bilinear values; NaN for a point in an unknown cell or off the grid."""
    blended = remap(field, offsets, cv2.INTER_LINEAR, out)
    # An unknown neighbour spoils a blend even at weight 0, and would eat into the known area.
    np.copyto(blended, remap(field, offsets, cv2.INTER_NEAREST), where=np.isnan(blended))
    return blended


def remap(
    field: Floats,
    offsets: Offsets,
    method: int,
    out: Floats | None = None,
    border: int = cv2.BORDER_CONSTANT,
) -> Floats:
    """OpenCV's look-up by one of its methods, by default with NaN beyond the grid."""
    across, down = offsets
    method |= cv2.WARP_RELATIVE_MAP
    return np.asarray(cv2.remap(field, across, down, method, out, border, (math.nan,) * 4))


def split(vectors: Floats) -> Offsets:
    return [np.ascontiguousarray(vectors[..., axis]) for axis in range(2)]

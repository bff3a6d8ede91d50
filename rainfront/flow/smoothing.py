"""Means that leave unknown cells out, so that an edge of coverage is no edge of rain."""

from collections.abc import Iterable

import cv2
import numpy as np

from rainfront.arrays import Floats


def resize(field: Floats, shape: tuple[int, ...]) -> Floats:
    """A known field on another mesh over the same area: means to shrink, bilinear to grow."""
    shrinks = shape[0] * shape[1] < field.shape[0] * field.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(field, (shape[1], shape[0]), interpolation=method))


def coarse_shape(shape: tuple[int, ...], cells: Floats) -> tuple[int, int]:
    """The mesh whose cells are about `cells` (high, wide) of the given ones, but never finer."""
    rows, columns = np.ceil(shape[:2] / np.maximum(np.round(cells), 1))
    return int(rows), int(columns)


def blur(field: Floats, sigma_cells: Floats) -> Floats:
    """Gaussian blur of a known field, which counts as 0 beyond the grid; sigma is (row, column)."""
    # A wide blur leaves no detail, so a coarse mesh gives the same at a fraction of the cost.
    mesh = coarse_shape(field.shape, sigma_cells / 2)
    down, across = np.maximum(sigma_cells * mesh / field.shape, 0.01)  # OpenCV refuses 0
    blurred = cv2.GaussianBlur(
        resize(field, mesh), (0, 0), sigmaX=across, sigmaY=down, borderType=cv2.BORDER_CONSTANT
    )
    return resize(np.asarray(blurred), field.shape)


def blur_known(field: Floats, sigma_cells: Floats) -> Floats:
    """The Gaussian mean of the known cells around each known cell."""
    values, known = _values_and_weights(field)
    total, share = (blur(each, sigma_cells) for each in (values, known))
    return np.divide(total, share, out=field.copy(), where=known > 0)


def shrink_known(field: Floats, shape: tuple[int, int]) -> Floats:
    """Means on a coarser mesh; NaN where less than half of a cell is known."""
    if field.shape == shape:
        return field
    total, share = (resize(each, shape) for each in _values_and_weights(field))
    return total / np.where(share >= 0.5, share, np.nan)


def mean_known(weighted_fields: Iterable[tuple[Floats, float]]) -> Floats:
    """In each cell, the weighted mean of the fields that know it."""
    total = weights = np.zeros((), np.float32)
    for field, weight in weighted_fields:
        values, known = _values_and_weights(field)
        total, weights = total + values * weight, weights + known * weight
    with np.errstate(invalid="ignore"):
        return total / weights


def _values_and_weights(field: Floats) -> tuple[Floats, Floats]:
    return np.asarray(cv2.patchNaNs(field.copy(), 0)), (~np.isnan(field)).astype(np.float32)

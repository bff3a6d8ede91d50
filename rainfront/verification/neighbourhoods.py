"""Sums over moving windows: the fractions skill score and structural similarity."""

from collections.abc import Sequence
from typing import TypeAlias

import cv2
import numpy as np

from rainfront.arrays import Floats, Mask
from rainfront.verification.cases import Pair, box_around, count, dot, reaches

Window: TypeAlias = tuple[int, int]

# In mm/h for rates and mm for totals. It is fixed so that SSIM and PSNR compare between cases.
DATA_RANGE = 100.0
_SSIM_WINDOW = (7, 7)
_MEAN_FLOOR = (0.01 * DATA_RANGE) ** 2
_VARIANCE_FLOOR = (0.03 * DATA_RANGE) ** 2
_EXACT_IN_FLOAT32 = 2**24
# Strips of this size stay in the processor's cache, and dry ones are skipped.
_CELLS_IN_CACHE = 50_000


def window_for(scale_km: float, cell_km: tuple[float, float]) -> Window:
    """The nearest odd numbers of rows and columns.

    >>> window_for(10, cell_km=(1.001, 4))
    (11, 3)
    """
    # Rounded, so that a projection's slight distortion does not break a tie.
    rows, columns = (int(round(scale_km / km, 1) // 2) * 2 + 1 for km in cell_km)
    return rows, columns


def fraction_sums(pair: Pair, thresholds: Sequence[float], windows: Sequence[Window]) -> Floats:
    """(lead, threshold, window, 2) sums of 2fo and of f² + o², whose ratio is the FSS.

    f and o are the shares of a window with a forecast and an observed event. A window is centred
    on each known cell; its cells that are unknown or off the grid hold no event.
    """
    sums = np.zeros((len(pair.known), len(thresholds), len(windows), 2))
    margin = _margin(windows, pair.known.shape[1:])
    for n, threshold in enumerate(thresholds):
        said, seen = reaches(pair.forecast, threshold), reaches(pair.observed, threshold)
        box = box_around(said | seen, margin)
        if box is not None:
            sums[:, n] = _event_fraction_sums(said[box], seen[box], pair.known[box], windows)
    return sums


def _event_fraction_sums(said: Mask, seen: Mask, known: Mask, windows: Sequence[Window]) -> Floats:
    leads, rows, columns = known.shape
    margin = _margin(windows, (rows, columns))
    integrals = _integral(said, margin), _integral(seen, margin)
    rainy_rows = (said | seen).max(axis=(0, 2))
    # On a coarse grid, several scales are the same window.
    sums = {window: np.zeros((2, leads)) for window in windows}
    height = max(1, _CELLS_IN_CACHE // (leads * columns))
    for start in range(0, rows, height):
        end = start + height
        weights = known[:, start:end].astype(np.float32)
        strips = [integral[:, start : end + 2 * margin[0] + 1] for integral in integrals]
        for window, total in sums.items():
            if rainy_rows[max(start - window[0] // 2, 0) : end + window[0] // 2].any():
                f, o = (_window_counts(strip, window, margin) for strip in strips)
                f *= weights
                o *= weights
                total += 2 * dot(f, o), dot(f, f) + dot(o, o)
    shares = [sums[window] / float(window[0] * window[1]) ** 2 for window in windows]
    return np.array(shares).transpose(2, 0, 1)


def _margin(windows: Sequence[Window], shape: tuple[int, ...]) -> Window:
    """How far the windows reach from their centres, at most across the whole of `shape`."""
    rows, columns = zip(*windows, strict=True)
    return min(max(rows) // 2, shape[0]), min(max(columns) // 2, shape[1])


def _integral(events: Mask, margin: Window) -> Floats:
    """Summed-area tables of the fields, padded by `margin` and one more leading row and column."""
    leads, rows, columns = events.shape
    top, left = margin
    padded = np.zeros((leads, rows + 2 * top + 1, columns + 2 * left), np.uint8)
    padded[:, top + 1 : top + 1 + rows, left : left + columns] = events
    # The leads are stacked into one image: what lies above a window cancels out of its count.
    depth = cv2.CV_32F if events.size < _EXACT_IN_FLOAT32 else cv2.CV_64F
    integral: np.ndarray = cv2.integral(padded.reshape(-1, padded.shape[2]), sdepth=depth)
    return integral[1:].reshape(leads, padded.shape[1], -1)


def _window_counts(integral: Floats, window: Window, margin: Window) -> Floats:
    top, left = margin
    up, across = min(window[0] // 2, top), min(window[1] // 2, left)
    rows, columns = integral.shape[1] - 2 * top - 1, integral.shape[2] - 2 * left - 1
    bands = integral[:, top + up + 1 :][:, :rows] - integral[:, top - up :][:, :rows]
    return (
        bands[..., left + across + 1 :][..., :columns] - bands[..., left - across :][..., :columns]
    )


def similarity_sums(pair: Pair) -> Floats:
    """(lead, 2): the wholly observed windows, and their sum of 1 - SSIM."""
    windows = count(_whole_windows(pair.known))
    dissimilarity: Floats = np.zeros(len(windows))
    # Windows without rain are alike, and add nothing.
    box = box_around((pair.forecast > 0) | (pair.observed > 0), _SSIM_WINDOW)
    if box is not None:
        unlike = 1 - _similarity(pair.forecast[box], pair.observed[box])
        dissimilarity = dot(unlike, _whole_windows(pair.known[box]).astype(np.float32))
    return np.stack([windows, dissimilarity], axis=-1)


def _whole_windows(known: Mask) -> Mask:
    """The centres of windows that are all known, and so do not reach into a stacked lead."""
    stacked = known.reshape(-1, known.shape[2]).astype(np.uint8)
    whole = cv2.erode(stacked, np.ones(_SSIM_WINDOW, np.uint8)).view(bool).reshape(known.shape)
    edge = _SSIM_WINDOW[0] // 2
    whole[:, :edge] = whole[:, -edge:] = whole[..., :edge] = whole[..., -edge:] = False
    return whole


def _similarity(forecast: Floats, observed: Floats) -> Floats:
    def mean(fields: Floats) -> Floats:
        stacked = fields.reshape(-1, fields.shape[2])
        means: np.ndarray = cv2.blur(stacked, _SSIM_WINDOW)
        return means.reshape(fields.shape)

    cells = _SSIM_WINDOW[0] * _SSIM_WINDOW[1]
    floor = _VARIANCE_FLOOR * (cells - 1) / cells  # stands in for sample variances
    mean_f, mean_o = mean(forecast), mean(observed)
    product, squares = mean_f * mean_o, mean_f**2 + mean_o**2
    covariance = mean(forecast * observed) - product
    variances = mean(forecast**2 + observed**2) - squares
    return (
        (2 * product + _MEAN_FLOOR)
        * (2 * covariance + floor)
        / ((squares + _MEAN_FLOOR) * (variances + floor))
    )

"""The motion of rain: dense Lucas-Kanade over several frames, from coarse scales to fine.

Each cell of each pair of frames gives one equation, `gradient . motion + change = 0`. A node's
motion is the least-squares answer to the equations around it. An unknown cell gives none, so an
edge of coverage is never tracked. `rainfront.flow.advection` defines how motion is laid out.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from rainfront.arrays import Floats
from rainfront.flow.advection import remap, split
from rainfront.flow.smoothing import blur, blur_known, coarse_shape, resize, shrink_known
from rainfront.frames import Frames

MAX_SPEED_KM_H = 200

_MESH_KM = 8
_COARSEST_KM = 20
# A small domain is tracked at a finer scale, so that it has this many cells across.
_FEWEST_CELLS = 32
_ITERATIONS = 2
# Rain moves too little between frames a minute or two apart for its motion to show.
GAP_MIN = 10
_BLUR_CELLS = np.array([0.8, 0.8])
# Where there is no rain nearby, the motion comes from further off, and at last from everywhere.
_WIDE_WINDOW_KM = 120
_WIDE_WEIGHT = 0.2
_DOMAIN_WEIGHT = 0.02
# The pull towards the estimate so far, which decides the motion along a straight band of rain.
_DAMPING = 0.01
# A gradient below this is rounding error.
_FLAT = 1e-4


@dataclass(frozen=True)
class _Tracking:
    pairs: int
    mean_min: int  # the frames of this long are averaged into one picture
    window_km: float
    stillness: float  # how strongly rain that matches nothing pulls the motion towards zero
    least_contrast: float = 0  # below it, rain is taken to stand still
    gap_min: int = GAP_MIN
    finest_km: float = 5


_RADAR = _Tracking(pairs=2, mean_min=1, window_km=20, stillness=0)
_BROAD = _Tracking(pairs=2, mean_min=1, window_km=20, stillness=0, gap_min=20, finest_km=10)
# Tips flicker from gauge to gauge, which looks like fast motion in any direction. In even
# rain the flicker is all there is to see.
_GAUGES = _Tracking(pairs=3, mean_min=30, window_km=50, stillness=1, least_contrast=0.3)


class _Picture(NamedTuple):
    minute: float
    values: Floats


def estimate_motion(past: Frames, *, broad: bool = False) -> Floats:
    """The motion in the latest frames; zero if they are dry, or fewer than two were observed.

    `broad` follows the larger features of radar rain, over a longer time.
    """
    tracking = _GAUGES if past.observed_by == "gauges" else _BROAD if broad else _RADAR
    shape = past.grid.shape
    extent_km = np.multiply(past.grid.cell_km, shape)
    motion: Floats = np.zeros((*coarse_shape(shape, _MESH_KM * (shape / extent_km)), 2), np.float32)
    levels = _levels(shape, extent_km, tracking.finest_km)
    pictures = _pictures(past, levels[-1], tracking)
    if len(pictures) < 2:
        return motion
    if tracking.least_contrast and _contrast(pictures) < tracking.least_contrast:
        return motion
    for level in levels:
        blurred = [
            _Picture(minute, blur_known(shrink_known(values, level), _BLUR_CELLS))
            for minute, values in pictures
        ]
        to_level = np.divide(level[::-1], shape[::-1], dtype=np.float32)
        for _ in range(_ITERATIONS):
            motion = _refine(motion * to_level, blurred, extent_km, tracking) / to_level
            speed_km_h = 60 * np.linalg.norm(motion * (extent_km / shape)[::-1], axis=-1)
            motion /= np.maximum(speed_km_h / MAX_SPEED_KM_H, 1)[..., None]
    return motion


def _contrast(pictures: list[_Picture]) -> float:
    """The standard deviation of the known values, as a share of their mean."""
    values = np.stack([picture.values for picture in pictures])
    return float(np.nanstd(values) / np.nanmean(values))


def _levels(shape: tuple[int, int], extent_km: Floats, finest_km: float) -> list[tuple[int, int]]:
    """The shapes at which to track, coarsest first."""
    scale_km = min(finest_km, extent_km.max() / _FEWEST_CELLS)
    levels = [coarse_shape(shape, scale_km * (shape / extent_km))]
    while scale_km < min(_COARSEST_KM, extent_km.max() / 8):
        scale_km *= 2
        levels.insert(0, coarse_shape(shape, scale_km * (shape / extent_km)))
    return levels


def _pictures(past: Frames, shape: tuple[int, int], tracking: _Tracking) -> list[_Picture]:
    """What is tracked, oldest first: the logarithm of the rain, whatever its overall strength."""
    indices = past.observed_indices()
    if not indices.size:
        return []
    minutes = (indices - indices[-1]) * past.step_min
    wanted = -max(tracking.gap_min, past.step_min) * np.arange(tracking.pairs + 1)
    # A short history is shared out, since means over unlike spans do not match.
    mean_min = min(tracking.mean_min, 1 - minutes[0] // 2)
    wanted = np.maximum(wanted, minutes[0] + (mean_min - 1) // past.step_min * past.step_min)
    pictures = []
    for end in np.unique(minutes[np.abs(minutes - wanted[:, None]).argmin(axis=1)]):
        merged = (minutes <= end) & (minutes > end - mean_min)
        rain = np.mean([shrink_known(past.rates_mm_h[i], shape) for i in indices[merged]], axis=0)
        pictures.append(_Picture(float(minutes[merged].mean()), np.maximum(rain, 0)))
    wet = np.concatenate([rain[rain > 0] for _, rain in pictures])
    if not wet.size:
        return []
    return [_Picture(minute, np.log1p(rain / wet.mean())) for minute, rain in pictures]


def _refine(
    motion: Floats, pictures: list[_Picture], extent_km: Floats, tracking: _Tracking
) -> Floats:
    """One Gauss-Newton step, with the motion in the pictures' cells per minute."""
    guess = resize(motion, pictures[0].values.shape)
    terms = np.sum(
        [_normal_equations(*pair, guess, tracking.stillness) for pair in pairwise(pictures)], axis=0
    )
    nodes_per_km = motion.shape[:2] / extent_km
    xx, xy, yy, xt, yt = (
        _pool(resize(term, motion.shape), nodes_per_km, tracking.window_km) for term in terms
    )
    determinant = xx * yy - xy * xy
    solved = np.stack([yy * xt - xy * yt, xx * yt - xy * xt], axis=-1)
    return (solved / np.maximum(determinant, 1e-24)[..., None]).astype(np.float32)


def _normal_equations(
    before: _Picture, after: _Picture, guess: Floats, stillness: float
) -> list[Floats]:
    """Each cell's share of [[xx, xy], [xy, yy]] . motion = [xt, yt]."""
    half_gap_min = (after.minute - before.minute) / 2
    old, new = (
        remap(values, split(guess * minutes), cv2.INTER_LINEAR)
        for values, minutes in ((before.values, -half_gap_min), (after.values, half_gap_min))
    )
    dx, dy = (
        cv2.Sobel(old + new, cv2.CV_32F, *order, ksize=1, scale=half_gap_min / 2)
        for order in ((1, 0), (0, 1))
    )
    useless = np.isnan(dx + dy + old + new) | (np.abs(dx) + np.abs(dy) < _FLAT * half_gap_min)
    for each in (old, new, dx, dy):
        each[useless] = 0
    # 1 where the pictures agree, and 0 where a cell appears or dies, which says nothing of motion.
    match = (2 * cv2.blur(old * new, (3, 3)) / (cv2.blur(old**2 + new**2, (3, 3)) + 1e-6)) ** 2
    texture = dx * dx + dy * dy
    damping = _DAMPING * texture
    diagonal = damping + stillness * (1 - match) * texture
    across, down = split(guess)
    change = old - new + dx * across + dy * down  # as if the pictures had not been shifted
    return [
        match * dx * dx + diagonal,
        match * dx * dy,
        match * dy * dy + diagonal,
        match * dx * change + damping * across,
        match * dy * change + damping * down,
    ]


def _pool(term: Floats, nodes_per_km: Floats, window_km: float) -> Floats:
    near, wide = (blur(term, km * nodes_per_km) for km in (window_km, _WIDE_WINDOW_KM))
    return near + _WIDE_WEIGHT * wide + _DOMAIN_WEIGHT * term.mean(dtype=np.float64)

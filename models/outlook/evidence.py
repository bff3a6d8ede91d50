"""The fields that the network reads: the recent rain, and several extrapolations of it.

All are rates in mm/h that grow in proportion to the rain, so training can scale them. None tells
which cells are unknown: those are filled from the rain around them.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from models.extrapolation import Flow
from models.outlook.events import HOURS, QUARTER_MIN, QUARTERS
from models.pacing import overlaps_min
from rainfront.arrays import Floats
from rainfront.flow.advection import on_mesh, origins, remap, sample
from rainfront.flow.motion import estimate_motion
from rainfront.flow.smoothing import blur, mean_known, resize, shrink_known
from rainfront.frames import Frames, ObservedBy

FIELDS = 35
# The fields of rain that is older than an hour, which a past may well lack.
OLD_FIELDS = range(6, 9)
# The field that shows where it rains, or will within the hour.
COMING_FIELD = 17

# Edges of the ages over which frames are averaged: where they fell, and moved on to the present.
_STILL_AGES_MIN = (0, 12, 24, 36, 48, 60, 90, 120, 180)
_MOVED_AGES_MIN = (0, 15, 30, 60)
_SHORTEST_STEP_MIN = 5
# Rain that comes from outside is taken to be like that within this distance of the edge.
_INFLOW_KM = 10
_NEAR_KM, _FAR_KM = 15, 50


def history_min(observed_by: ObservedBy) -> int:
    """Radar comes in runs too short to learn from more than the last hour."""
    return _STILL_AGES_MIN[-1] if observed_by == "gauges" else _MOVED_AGES_MIN[-1]


def evidence(past: Frames, flow: Flow, mesh: tuple[int, int]) -> Floats:
    """(field, row, column) on a mesh over the grid of `past`."""
    step_min, shape = past.step_min, past.grid.shape
    cells_per_km = np.divide(mesh, shape) / past.grid.cell_km
    earlier = past.rates_mm_h[::-1][1 : math.ceil(history_min(past.observed_by) / step_min)]
    frames = [shrink_known(each, mesh) for each in (flow.latest, *earlier)]
    motion, other_motion = (
        on_mesh(each, shape, mesh) for each in (flow.motion, _other_motion(past, flow))
    )
    paths = origins(motion, mesh, step_min)
    to_align = frames[1 : math.ceil(_MOVED_AGES_MIN[-1] / step_min)]
    aligned = [frames[0], *(sample(*each) for each in zip(to_align, paths, strict=False))]
    sources = np.dstack([frames[0], *_means(aligned, step_min, _MOVED_AGES_MIN)])
    still = np.dstack(_means(frames, step_min, _STILL_AGES_MIN))
    filled = _extended(np.dstack([sources, still]), ~np.isnan(frames[0]))
    outside, still = np.split(filled, [sources.shape[-1]], axis=-1)
    latest = outside[..., 0]

    outside = np.dstack(
        [_around(each, _INFLOW_KM * cells_per_km) for each in np.moveaxis(outside, -1, 0)]
    )
    quarters = _carried(sources, outside, motion, step_min)
    other = _carried(sources[..., 0].copy(), outside[..., 0].copy(), other_motion, step_min)
    # (source, hour, row, column): the latest frame, the three means, and the latest frame again.
    hours = np.moveaxis(_hourly(np.concatenate([quarters, other[..., None]], axis=-1)), -1, 0)
    return np.stack(
        [
            latest,
            *np.moveaxis(still, -1, 0),
            *quarters[..., 0],
            *hours.reshape(-1, *mesh),
            *(_around(each, _NEAR_KM * cells_per_km) for each in (*hours[0], *hours[3])),
            *(
                _around(each, _FAR_KM * cells_per_km)
                for each in (*hours[0], hours[3, 0], still[..., :5].mean(axis=-1))
            ),
        ]
    )


def _other_motion(past: Frames, flow: Flow) -> Floats:
    """Whole systems move otherwise than their cells; and gauges understate all motion."""
    return 2 * flow.motion if past.observed_by == "gauges" else estimate_motion(past, broad=True)


def _means(frames: list[Floats], step_min: int, ages_min: Sequence[int]) -> list[Floats]:
    """A gap takes the value of the next later mean, lest it look like growth."""
    means = [frames[0]]
    for minutes in overlaps_min(step_min, len(frames), ages_min):
        parts = [(frames[i], float(minutes[i])) for i in minutes.nonzero()[0]]
        mean = mean_known(parts) if parts else means[-1]
        means.append(np.where(np.isnan(mean), means[-1], mean))
    return means[1:]


def _extended(fields: Floats, known: np.ndarray) -> Floats:
    """(row, column, field) with the other cells filled, ever more smoothly with distance."""
    if known.all() or not known.any():
        return np.nan_to_num(fields)
    inside = known[..., None]
    sums, shares = cv2.pyrDown(np.where(inside, fields, 0)), cv2.pyrDown(known.astype(np.float32))
    coarse = _extended(sums / np.maximum(shares, 1e-6)[..., None], shares > 0)
    return np.where(inside, fields, resize(coarse, known.shape))


def _around(field: Floats, sigma_cells: Floats) -> Floats:
    """A Gaussian mean of square roots, which one heavy cell does not rule."""
    return np.square(blur(np.sqrt(field), sigma_cells) / blur(np.ones_like(field), sigma_cells))


def _carried(fields: Floats, outside: Floats, motion: Floats, step_min: int) -> Floats:
    """For each quarter of an hour, the mean of the fields as they move on."""
    step_min = max(step_min, _SHORTEST_STEP_MIN)
    edges_min = range(0, 60 * HOURS + 1, QUARTER_MIN)
    shares = overlaps_min(step_min, 60 * HOURS // step_min, edges_min).T / QUARTER_MIN
    quarters = np.zeros((QUARTERS, *fields.shape), np.float32)
    for share, offsets in zip(shares, origins(motion, fields.shape[:2], step_min), strict=False):
        moved = remap(fields, offsets, cv2.INTER_LINEAR)
        inflow = remap(outside, offsets, cv2.INTER_LINEAR, border=cv2.BORDER_REPLICATE)
        np.copyto(moved, inflow, where=np.isnan(moved))
        for quarter in share.nonzero()[0]:
            quarters[quarter] += share[quarter] * moved
    return quarters


def _hourly(quarters: Floats) -> Floats:
    return np.asarray(quarters.reshape(HOURS, -1, *quarters.shape[1:]).mean(axis=1))

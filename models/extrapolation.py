"""Forecasters that need no training."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from rainfront.arrays import Floats
from rainfront.flow.advection import advect, origins, remap, sample
from rainfront.flow.fading import fade, unexplained_change
from rainfront.flow.motion import GAP_MIN, estimate_motion
from rainfront.flow.smoothing import mean_known
from rainfront.frames import MAX_AGE_MIN, Frames

# A 1 mm bucket tips once in 20 minutes of steady 3 mm/h, so one gauge frame is mostly chance.
_GAUGE_MEMORY_MIN = 20
_GAUGE_HISTORY_MIN = 60
# How fast the blur widens. It is less where the motion explains nearly all of the last change.
_RADAR_SPREAD_KM_H = 8
_GAUGE_SPREAD_KM_H = 16
_CHANGE_FOR_FULL_SPREAD = 0.04
# Under a blur this wide the nearest cell serves as well as a blend, at a quarter of the cost.
_SMOOTH_CELLS = 3


class Persistence:
    name = "persistence"
    description = "The last frame, held still: the baseline to beat"

    def predict(self, past: Frames, lead_steps: int) -> Floats:
        recent = [frame for _, frame in _by_age(past, MAX_AGE_MIN)]
        newest = next((frame for frame in recent if not np.isnan(frame).all()), recent[0])
        return np.repeat(newest[None], lead_steps, axis=0)


class OpticalFlow:
    name = "optical-flow"
    description = "Rain carried along its Lucas-Kanade motion, with small features fading"

    def predict(self, past: Frames, lead_steps: int) -> Floats:
        return Flow(past).forecast(lead_steps)


class Flow:
    """The parts of an optical-flow forecast, for models that change the rain before it moves."""

    def __init__(self, past: Frames) -> None:
        self._past = past
        self.motion = motion = estimate_motion(past)
        self.latest = latest = _latest_rain(past, motion)
        present, spread_km_h = latest, _RADAR_SPREAD_KM_H
        change = _last_change(past, motion)
        if past.observed_by == "gauges":
            present = np.where(np.isnan(latest), latest, _mean_along_motion(past, motion))
            # Two dry frames after a burst are alike, but the rain in the mean has not held steady.
            change = max(change, unexplained_change(present, latest))
            spread_km_h = _GAUGE_SPREAD_KM_H
        # 0 for rain that has only moved, which no model can forecast better; real rain has 1.
        self.unsteadiness = min(1, change / _CHANGE_FOR_FULL_SPREAD)
        self.present = present
        self._spread_cells_per_min = (
            self.unsteadiness * spread_km_h / 60 / np.array(past.grid.cell_km)
        )

    def forecast(self, lead_steps: int) -> Floats:
        return self.carry(self.fields(), lead_steps)

    def fields(self) -> Iterator[Floats]:
        """The rain at one lead after another, faded but still where it is at the issue time."""
        return fade(self.present, self._spread_cells_per_min, self._past.step_min)

    def carry(self, fields: Iterator[Floats], lead_steps: int) -> Floats:
        """Each lead's field, moved as far as the rain travels by then."""
        shape, step_min = self._past.grid.shape, self._past.step_min
        forecast = np.empty((lead_steps, *shape), np.float32)
        offsets = origins(self.motion, shape, step_min)
        for steps, lead in enumerate(forecast, start=1):
            if steps * step_min * self._spread_cells_per_min.min() < _SMOOTH_CELLS:
                sample(next(fields), next(offsets), out=lead)
            else:
                remap(next(fields), next(offsets), cv2.INTER_NEAREST, out=lead)
        return forecast


def _latest_rain(past: Frames, motion: Floats) -> Floats:
    """The last frame, its gaps filled with the newest earlier rain that has moved into them."""
    present = past.rates_mm_h[-1].copy()
    unseen = np.isnan(present)
    for age_min, frame in _by_age(past, MAX_AGE_MIN)[1:]:
        unknown = np.isnan(frame)
        if (unseen & ~unknown).any():  # more than the usual edge of coverage
            np.copyto(present, advect(frame, motion, age_min), where=np.isnan(present))
            unseen &= unknown
    return present


def _mean_along_motion(past: Frames, motion: Floats) -> Floats:
    return mean_known(
        (advect(frame, motion, age_min), math.exp(-age_min / _GAUGE_MEMORY_MIN))
        for age_min, frame in _by_age(past, _GAUGE_HISTORY_MIN)
    )


def _by_age(past: Frames, max_age_min: int) -> list[tuple[int, Floats]]:
    """Frames with their ages in minutes, newest first."""
    ages_min = range(0, max_age_min + 1, past.step_min)
    return list(zip(ages_min, past.rates_mm_h[::-1], strict=False))


def _last_change(past: Frames, motion: Floats) -> float:
    """How much of the newest observed frame an earlier one, moved on, fails to explain."""
    observed = past.observed_indices()
    if len(observed) < 2:
        return 0
    gaps_min = (observed[-1] - observed[:-1]) * past.step_min
    nearest = np.abs(gaps_min - GAP_MIN).argmin()
    expected = advect(past.rates_mm_h[observed[nearest]], motion, float(gaps_min[nearest]))
    return unexplained_change(expected, past.rates_mm_h[observed[-1]])

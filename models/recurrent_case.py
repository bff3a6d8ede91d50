"""From frames to a recurrent network's input, and from its output to rain.

Training and serving share it:

    case = RecurrentCase(view, past, lead_steps)
    case.past, case.guide, case.lead_steps    what the network is called with, less the batch axis
    case.target(future_mm_h)                  what it should return; NaN where that is unknown
    case.rain(output, calibration)            the forecast, on the grid and step of `past`

The network is never told which cells are unknown, so it cannot learn a radar's or a gauge
network's outline. They stay unknown in the forecast.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

import numpy as np

from models.card import Curve, View
from models.extrapolation import Flow
from models.forecaster import UnfitError
from models.pacing import at_steps, overlaps_min, pace
from rainfront.arrays import Floats
from rainfront.flow.advection import on_mesh, origins, sample
from rainfront.flow.smoothing import coarse_shape, mean_known, resize, shrink_known
from rainfront.frames import Frames

_PEAK_QUANTILE = 0.998


class RecurrentCase:
    def __init__(self, view: View, past: Frames, lead_steps: int) -> None:
        self._normalisation, self._shape = view.normalisation, past.grid.shape
        self._frame_min, self._frame_leads = past.step_min, lead_steps
        self._step_min = view.step_min or past.step_min
        self._mesh = coarse_shape(self._shape, (view.cell_km or 0) / np.array(past.grid.cell_km))
        self.lead_steps = math.ceil(lead_steps * past.step_min / self._step_min)

        newest_first = self._history(past, view.past_steps)
        self._flow = Flow(past) if view.moving else None
        latest, *earlier = map(self._shrunk, newest_first)
        steps = self._steps([latest, *self._aligned(earlier, direction=1)], view.past_steps)
        self.past = _filled(steps[::-1])
        self.guide: Floats | None = None
        if self._flow:
            fields = map(self._shrunk, islice(self._flow.fields(), lead_steps))
            guide = self._steps(list(fields), self.lead_steps)
            self._unknown, self.guide = np.isnan(guide[0]), np.nan_to_num(guide)
        else:
            self._unknown = np.isnan(steps[0])
            self._unseen = np.isnan(newest_first[self._overlaps(0, len(newest_first)) > 0]).all(0)

    def target(self, future_mm_h: Floats) -> Floats:
        """(lead, row, column) values from the frames that followed `past`."""
        frames = self._aligned(map(self._shrunk, future_mm_h), direction=-1)
        return np.where(self._unknown, np.nan, self._steps(frames, self.lead_steps))

    def rain(self, output: Floats, calibration: Sequence[Curve] = ()) -> Floats:
        """Rates in mm/h from the network's (lead, row, column) output."""
        fields = self._fields(output)
        if self._flow:
            forecast = self._flow.carry(fields, self._frame_leads)
        else:
            forecast = np.fromiter(fields, (np.float32, self._shape), self._frame_leads)
            forecast[:, self._unseen] = np.nan
        if calibration:
            self._calibrate(forecast, calibration)
        return forecast

    def _history(self, past: Frames, steps: int) -> Floats:
        """The frames that the network's past steps cover, newest first."""
        needed_min = steps * self._step_min
        frames = past.rates_mm_h[::-1][: math.ceil(needed_min / self._frame_min)]
        observed = np.array([not np.isnan(frame).all() for frame in frames])
        if not observed[0]:
            raise UnfitError("the latest frame is missing")
        if not all(self._overlaps(step, len(frames))[observed].any() for step in range(steps)):
            raise UnfitError(f"frames are missing from the {needed_min} min of history it needs")
        return frames

    def _shrunk(self, frame: Floats) -> Floats:
        return shrink_known(frame, self._mesh)

    def _aligned(self, frames: Iterable[Floats], direction: int) -> list[Floats]:
        """Frames ever further before (1) or after (-1) the issue time, moved to that time."""
        if not self._flow:
            return list(frames)
        motion = on_mesh(self._flow.motion, self._shape, self._mesh)
        paths = origins(motion, self._mesh, direction * self._frame_min)
        return [sample(frame, offsets) for frame, offsets in zip(frames, paths, strict=False)]

    def _steps(self, frames: list[Floats], count: int) -> Floats:
        """Normalised means over the network's steps; both run away from the issue time."""
        means = np.full((count, *self._mesh), np.nan, np.float32)
        for step, mean in enumerate(means):
            minutes = self._overlaps(step, len(frames))
            if minutes.any():
                mean[:] = mean_known((frames[i], float(minutes[i])) for i in minutes.nonzero()[0])
        return self._normalisation.to_values(means)

    def _overlaps(self, step: int, frames: int) -> Floats:
        """The minutes that each frame shares with one of the network's steps."""
        edges_min = step * self._step_min, (step + 1) * self._step_min
        return np.asarray(overlaps_min(self._frame_min, frames, edges_min)[0])

    def _fields(self, output: Floats) -> Iterator[Floats]:
        """The rain at each of the input's steps, before it is moved."""
        to_values, to_rates = self._normalisation.to_values, self._normalisation.to_rates
        if self._flow and self.guide is not None:
            # The correction is coarse, and the extrapolation beneath it keeps its detail.
            corrections = self._refined((output - self.guide) * self._flow.unsteadiness)
            for correction, field in zip(corrections, self._flow.fields(), strict=False):
                yield to_rates(to_values(field) + correction)
        else:
            yield from self._refined(to_rates(output))

    def _refined(self, steps: Floats) -> Iterator[Floats]:
        """The network's steps, interpolated to the input's steps and grid."""
        for field in islice(at_steps(steps, self._step_min, self._frame_min), self._frame_leads):
            yield resize(field, self._shape)

    def _calibrate(self, forecast: Floats, curves: Sequence[Curve]) -> None:
        """The curves set the hourly totals. On single steps they would jump at the full hour."""
        per_hour, means_mm_h = 60 // self._frame_min, []
        strength, most_mm_h = 1.0, math.inf
        if self._flow:
            # A calibration restores peaks that were blurred, and must not make up heavier ones.
            wet_mm_h = self._flow.present[self._flow.present > 0]
            most_mm_h = float(np.quantile(wet_mm_h, _PEAK_QUANTILE)) if wet_mm_h.size else 0
            strength = self._flow.unsteadiness
        for hour, first in enumerate(range(0, len(forecast), per_hour), start=1):
            curve = next((each for each in curves if 60 * hour <= each.until_min), curves[-1])
            steps = [np.fmax(step, 0) for step in forecast[first : first + per_hour]]
            raw_mm_h = sum(steps) / len(steps)
            for step in steps:
                curve.apply(step)
            mean_mm_h = np.minimum(sum(steps) / len(steps), np.maximum(raw_mm_h, most_mm_h))
            means_mm_h.append(raw_mm_h + strength * (mean_mm_h - raw_mm_h))
        pace(forecast, np.array(means_mm_h), self._frame_min)


def _filled(steps: Floats) -> Floats:
    """Each gap takes the cell's next known value, else its last, lest it look like growth."""
    steps = steps.copy()
    for ordered in (steps[::-1], steps):
        for source, step in pairwise(ordered):
            np.copyto(step, source, where=np.isnan(step))
    return np.nan_to_num(steps, copy=False)

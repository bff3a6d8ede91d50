"""From frames to the network's input, and from its output to rain and its probabilities."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import expit

from models.card import View
from models.extrapolation import Flow
from models.forecaster import UnfitError
from models.outlook import events
from models.outlook.context import context
from models.outlook.evidence import evidence
from models.pacing import at_steps, hourly_means, pace
from rainfront.arrays import Floats
from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances, mesh_cells, mesh_for
from rainfront.chances.neighbourhood import neighbourhood_chances
from rainfront.flow.smoothing import blur, coarse_shape, resize
from rainfront.frames import WET_MM_H, Frames
from rainfront.times import MINUTE_S

# The first steps take their look from optical flow, and later ones from the network.
_FLOW_FADES_MIN = 40
# Where rain would come from outside, a lower chance than this is no all-clear, but unknown.
_LEAST_INFLOW_CHANCE = 0.1
# Over this distance, at most so many times the expected rain is forecast.
_VOLUME_KM, _MOST_VOLUME = 40, 1.3
_SERVED_LEVELS = [events.LEVELS_MM.index(each) for each in TOTALS_MM]


class OutlookCase:
    def __init__(self, view: View, past: Frames) -> None:
        if np.isnan(past.rates_mm_h[-1]).all():
            raise UnfitError("the latest frame is missing")
        self._view, self._past, self._flow = view, past, Flow(past)
        cells = (view.cell_km or 0) / np.array(past.grid.cell_km)
        self._mesh = coarse_shape(past.grid.shape, cells)

    @property
    def steady(self) -> bool:
        """Nothing has changed but by moving, as when it is dry, so the network is not needed."""
        return not self._flow.unsteadiness

    @cached_property
    def inputs(self) -> Floats:
        """(field, row, column): the evidence, and then the context."""
        values = self._view.normalisation.to_values(evidence(self._past, self._flow, self._mesh))
        return np.concatenate([values, context(self._past, self._mesh, self._view.channels)])

    def observed(self, future_mm_h: Floats) -> Floats:
        """What each ladder of events is about. It is sampled, as a mean would flatten peaks."""
        grid = self._past.grid
        rows, columns = mesh_cells(grid, grid.remeshed(*self._mesh))
        return events.observed_fields(future_mm_h[:, rows[:, None], columns], self._past.step_min)

    def forecast(
        self, logits: Floats | None, cutoffs: Sequence[Sequence[float]], lead_steps: int
    ) -> tuple[Floats, Chances]:
        """Rates and probabilities from the network's output, which a steady case does without."""
        step_min = self._past.step_min
        per_hour = 60 // step_min
        hours = math.ceil(lead_steps / per_hour)
        rates_mm_h = self._flow.carry(self._flow.fields(), hours * per_hour)
        if logits is None:
            return rates_mm_h[:lead_steps], self._flow_chances(rates_mm_h[:lead_steps])

        of_totals, of_rates = events.split(logits)
        total_chances, rate_chances = expit(of_totals), expit(of_rates)
        chances = self._chances(total_chances, rate_chances, rates_mm_h[:lead_steps])
        likely_mm = map(events.likely_total_mm, of_totals[:hours], cutoffs)
        expected_mm = events.expected(total_chances, events.LEVELS_MM)
        totals_mm = np.array([*map(self._refined, map(self._capped, likely_mm, expected_mm))])
        unknown = np.isnan(rates_mm_h)
        if (share := self._flow.unsteadiness) < 1:
            totals_mm += (1 - share) * (hourly_means(rates_mm_h, step_min) - totals_mm)
        expected = at_steps(events.expected(rate_chances, RATES_MM_H), events.QUARTER_MIN, step_min)
        for lead, (step, expected_mm_h) in enumerate(zip(rates_mm_h, expected, strict=False)):
            weight = share * -math.expm1(-(lead + 0.5) * step_min / _FLOW_FADES_MIN)
            step[:] = (1 - weight) * np.fmax(step, 0) + weight * self._refined(expected_mm_h)
        pace(rates_mm_h, totals_mm, step_min)
        # What comes from outside stays unknown, unless the network foresees rain there.
        foreseen = (totals_mm >= WET_MM_H) & ~np.isnan(self._flow.latest)
        for lead, step in enumerate(rates_mm_h):
            step[unknown[lead] & ~foreseen[lead // per_hour]] = np.nan
        return rates_mm_h[:lead_steps], chances

    def _capped(self, total_mm: Floats, expected_mm: Floats) -> Floats:
        """Cut-offs that suit a shower overstate rain that is heavy far and wide.

        Gauges are left alone, as that is most of the heavy rain that they can foresee.
        """
        if self._past.observed_by == "gauges":
            return total_mm
        sigma_cells = _VOLUME_KM / np.array(self._past.grid.remeshed(*self._mesh).cell_km)
        said, expected = (blur(each, sigma_cells) + 1e-4 for each in (total_mm, expected_mm))
        return total_mm * np.minimum(1, _MOST_VOLUME * expected / said)

    def _refined(self, field: Floats) -> Floats:
        return resize(field, self._past.grid.shape)

    def _flow_chances(self, flow_mm_h: Floats) -> Chances:
        past = self._past
        times = past.times[-1] + past.step_min * MINUTE_S * np.arange(1, len(flow_mm_h) + 1)
        return neighbourhood_chances(
            Frames(past.grid, past.step_min, times, flow_mm_h, past.observed_by)
        )

    def _chances(self, of_totals: Floats, of_quarters: Floats, flow_mm_h: Floats) -> Chances:
        grid, per_hour = self._past.grid, 60 // self._past.step_min
        mesh, leads, hours = mesh_for(grid), len(flow_mm_h), len(flow_mm_h) // per_hour
        of_totals, of_quarters = (
            np.array([[resize(field, mesh.shape) for field in ladder] for ladder in each])
            for each in (of_totals[:, _SERVED_LEVELS], of_quarters)
        )
        stepwise = at_steps(of_quarters, events.QUARTER_MIN, self._past.step_min)
        totals = of_totals[:hours]
        rates = np.fromiter(stepwise, (np.float32, of_quarters.shape[1:]), leads)
        if (share := self._flow.unsteadiness) < 1:
            other = self._flow_chances(flow_mm_h)
            totals += (1 - share) * np.nan_to_num(other.totals - totals)
            rates += (1 - share) * np.nan_to_num(other.rates - rates)

        rows, columns = mesh_cells(grid, mesh)
        inflow = np.isnan(flow_mm_h[:, rows[:, None], columns])
        unobserved = np.isnan(self._flow.latest[rows[:, None], columns])
        in_hour = inflow[: hours * per_hour].reshape(hours, per_hour, *mesh.shape).any(axis=1)
        for ladders, from_outside in ((totals, in_hour), (rates, inflow)):
            unknown = from_outside & (unobserved | (ladders[:, 0] < _LEAST_INFLOW_CHANCE))
            np.copyto(ladders, np.nan, where=unknown[:, None])
        return Chances.tidied(mesh, totals, rates)

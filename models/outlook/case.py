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
from rainfront.arrays import Floats, Mask
from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances, mesh_cells, mesh_for
from rainfront.chances.neighbourhood import neighbourhood_chances
from rainfront.flow.smoothing import coarse_shape, resize
from rainfront.frames import WET_MM_H, Frames
from rainfront.times import MINUTE_S

# The first steps take their look from optical flow, and later ones from the network.
_FLOW_FADES_MIN = 40
# Where rain would come from outside, a lower chance than this is no all-clear, but unknown.
_LEAST_INFLOW_CHANCE = 0.1
# Of the totals of hours 1 and 2, for radar and for gauges. The rest is that of optical flow.
_NETWORK_SHARES = ((0.6, 0.9), (1, 1))
# The odds of radar rain from outside fall with this power of its amount, from 1 mm on.
_INFLOW_DOUBT = 0.7
# On gauges, rain that brings this much in so many minutes is forecast to last that long at least.
_BURST_MM, _UNDER_WAY_MIN = 4, 10
_SERVED_LEVELS = [events.LEVELS_MM.index(each) for each in TOTALS_MM]


class OutlookCase:
    def __init__(self, view: View, past: Frames) -> None:
        if np.isnan(past.rates_mm_h[-1]).all():
            raise UnfitError("the latest frame is missing")
        self._view, self._past, self._flow = view, past, Flow(past)
        cells = (view.cell_km or 0) / np.array(past.grid.cell_km)
        self._mesh = coarse_shape(past.grid.shape, cells)
        mesh = past.grid.remeshed(*self._mesh)
        self.cell_km2 = math.prod(mesh.cell_km)
        rows, columns = mesh_cells(past.grid, mesh)
        self._centres = rows[:, None], columns
        self.observed_cells = ~np.isnan(self._flow.latest[self._centres])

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
        return events.observed_fields(future_mm_h[:, *self._centres], self._past.step_min)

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

        unknown = np.isnan(rates_mm_h)
        of_totals, of_rates = events.split(logits)
        if self._past.observed_by != "gauges":
            inflow = unknown[:, *self._centres]
            _doubt(of_totals, events.LEVELS_MM, hourly_means(inflow, step_min))
            middles = events.quarter_middles(step_min)
            _doubt(of_rates, RATES_MM_H, inflow[middles[middles < len(inflow)]])
        total_chances, rate_chances = expit(of_totals), expit(of_rates)
        chances = self._chances(total_chances, rate_chances, rates_mm_h[:lead_steps])
        totals_mm = np.array([*map(self._total_mm, of_totals[:hours], total_chances, cutoffs)])
        share, kept = self._flow.unsteadiness, _NETWORK_SHARES[self._past.observed_by == "gauges"]
        flow_mm, seen = (hourly_means(each, step_min) for each in (rates_mm_h, ~unknown))
        for hour, total_mm in enumerate(totals_mm):
            total_mm += (1 - share * kept[hour]) * (flow_mm[hour] - seen[hour] * total_mm)
        if self._past.observed_by == "gauges":  # a lone cloudburst can look like noise
            under_way_mm = np.nan_to_num(rates_mm_h[0]) * _UNDER_WAY_MIN / 60
            np.maximum(totals_mm[0], under_way_mm * (under_way_mm >= _BURST_MM), out=totals_mm[0])
        expected = at_steps(events.expected_rates_mm_h(rate_chances), events.QUARTER_MIN, step_min)
        for lead, (step, coarse_mm_h) in enumerate(zip(rates_mm_h, expected, strict=False)):
            weight = share * -math.expm1(-(lead + 0.5) * step_min / _FLOW_FADES_MIN)
            expected_mm_h = self._refined(coarse_mm_h)
            np.copyto(step, expected_mm_h, where=unknown[lead])
            step += weight * (expected_mm_h - step)
        pace(rates_mm_h, totals_mm, step_min)
        for hour, total_mm in enumerate(totals_mm):
            steps = slice(hour * per_hour, (hour + 1) * per_hour)
            self._hide_inflow(rates_mm_h[steps], unknown[steps], total_mm)
        return rates_mm_h[:lead_steps], chances

    def _hide_inflow(self, rates_mm_h: Floats, inflow: Mask, total_mm: Floats) -> None:
        """In one hour, what comes from outside is unknown again, unless it is foreseen rain."""
        cells = inflow.any(axis=0)
        foreseen = (total_mm[cells] >= WET_MM_H) & ~np.isnan(self._flow.latest[cells])
        rates, total_mm = rates_mm_h[:, cells], total_mm[cells]
        rates[inflow[:, cells] & ~(foreseen & (rates >= WET_MM_H))] = np.nan
        left_mm = np.nansum(rates, axis=0) / len(rates)
        rates *= np.divide(
            total_mm, left_mm, out=np.ones_like(left_mm), where=foreseen & (left_mm > 0)
        )
        rates_mm_h[:, cells] = rates

    def _total_mm(self, logits: Floats, chances: Floats, cutoffs: Sequence[float]) -> Floats:
        cutoffs = events.raised(cutoffs, chances[:, self.observed_cells], self.cell_km2)
        return self._refined(events.likely_total_mm(logits, cutoffs))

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


def _doubt(logits: Floats, ladder: Sequence[float], inflow_shares: Floats | Mask) -> None:
    """The network takes a storm at the radars' edge to go on beyond it, which it seldom does."""
    steps = _INFLOW_DOUBT * np.log(np.maximum(ladder, 1), dtype=np.float32)[:, None, None]
    for of_period, share in zip(logits, inflow_shares, strict=False):
        of_period -= steps * share

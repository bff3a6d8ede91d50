"""From the network's output to rain and its probabilities, with optical flow for the detail."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.forecaster import future_frames
from models.outlook import events
from models.outlook.case import OutlookCase
from models.pacing import at_steps, hourly_means, pace
from rainfront.arrays import Floats, Mask
from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances, mesh_cells, mesh_for
from rainfront.chances.neighbourhood import neighbourhood_chances
from rainfront.flow.smoothing import resize
from rainfront.frames import WET_MM_H


class _Corrections(NamedTuple):
    # Of the totals of hours 1 and 2. The rest is that of optical flow.
    network_shares: tuple[float, float]
    # The network takes a storm at the radars' edge to go on beyond it, which it seldom does. So the
    # odds of rain from outside fall with this power of its amount, from 1 mm on.
    inflow_doubt: float
    # A lone cloudburst can look like noise. Rain that brings this much in `_BURST_MIN` is forecast
    # to last that long at least.
    burst_mm: float


_FOR_RADAR = _Corrections(network_shares=(0.6, 0.9), inflow_doubt=0.7, burst_mm=math.inf)
_FOR_GAUGES = _Corrections(network_shares=(1, 1), inflow_doubt=0, burst_mm=4)
_BURST_MIN = 10
# The first steps take their look from optical flow, and later ones from the network.
_FLOW_FADES_MIN = 40
# Where rain would come from outside, a lower chance than this is no all-clear, but unknown.
_LEAST_INFLOW_CHANCE = 0.1
_SERVED_LEVELS = [events.LEVELS_MM.index(each) for each in TOTALS_MM]


def outlook_forecast(
    case: OutlookCase, logits: Floats, cutoffs: Sequence[Sequence[float]], lead_steps: int
) -> tuple[Floats, Chances]:
    """The network sets each hour's total, and optical flow's steps are reshaped to add up to it."""
    step_min, per_hour = case.past.step_min, 60 // case.past.step_min
    hours = math.ceil(lead_steps / per_hour)
    corrections = _FOR_GAUGES if case.past.observed_by == "gauges" else _FOR_RADAR
    rates_mm_h = case.flow.forecast(hours * per_hour)
    inflow = np.isnan(rates_mm_h)

    of_totals, of_rates = events.split(logits)
    _doubt_inflow(of_totals, of_rates, case.sampled(inflow), step_min, corrections.inflow_doubt)
    total_chances, rate_chances = events.to_chances(of_totals), events.to_chances(of_rates)
    chances = _served_chances(case, total_chances, rate_chances, rates_mm_h[:lead_steps])

    totals_mm = _likely_totals_mm(case, of_totals[:hours], total_chances, cutoffs)
    _blend_totals(case, totals_mm, rates_mm_h, corrections)
    _blend_steps(case, rates_mm_h, events.expected_rates_mm_h(rate_chances))
    pace(rates_mm_h, totals_mm, step_min)
    for hour, total_mm in enumerate(totals_mm):
        steps = slice(hour * per_hour, (hour + 1) * per_hour)
        _hide_inflow(case, rates_mm_h[steps], inflow[steps], total_mm)
    return rates_mm_h[:lead_steps], chances


def _doubt_inflow(
    of_totals: Floats, of_rates: Floats, inflow: Mask, step_min: int, power: float
) -> None:
    """Lower the logits in place, by the share of each period that comes from outside."""
    middles = events.quarter_middles(step_min)
    for logits, ladder, shares in (
        (of_totals, events.LEVELS_MM, hourly_means(inflow, step_min)),
        (of_rates, RATES_MM_H, inflow[middles[middles < len(inflow)]]),
    ):
        falls = power * np.log(np.maximum(ladder, 1), dtype=np.float32)[:, None, None]
        for of_period, share in zip(logits, shares, strict=False):
            of_period -= falls * share


def _likely_totals_mm(
    case: OutlookCase, logits: Floats, chances: Floats, cutoffs: Sequence[Sequence[float]]
) -> Floats:
    """(hour, row, column) on the grid of the frames."""
    observed, totals_mm = ~np.isnan(case.sampled(case.flow.latest)), []
    for hour, of_hour in enumerate(logits):
        raised = events.raised(cutoffs[hour], chances[hour][:, observed], case.cell_km2)
        totals_mm.append(resize(events.likely_total_mm(of_hour, raised), case.past.grid.shape))
    return np.array(totals_mm)


def _blend_totals(
    case: OutlookCase, totals_mm: Floats, flow_mm_h: Floats, corrections: _Corrections
) -> None:
    """Move the totals, in place, towards those of optical flow, in the steps that it knows."""
    flow_mm, known = (
        hourly_means(each, case.past.step_min) for each in (flow_mm_h, ~np.isnan(flow_mm_h))
    )
    for hour, total_mm in enumerate(totals_mm):
        flow_share = 1 - case.flow.unsteadiness * corrections.network_shares[hour]
        total_mm += flow_share * (flow_mm[hour] - known[hour] * total_mm)
    burst_mm = flow_mm_h[0] * _BURST_MIN / 60
    np.maximum(totals_mm[0], burst_mm, out=totals_mm[0], where=burst_mm >= corrections.burst_mm)


def _blend_steps(case: OutlookCase, rates_mm_h: Floats, quarters_mm_h: Floats) -> None:
    """Move optical flow's steps, in place, towards the network's, which also fill their gaps."""
    step_min = case.past.step_min
    expected = at_steps(quarters_mm_h, events.QUARTER_MIN, step_min)
    for lead, (step, coarse_mm_h) in enumerate(zip(rates_mm_h, expected, strict=False)):
        weight = case.flow.unsteadiness * -math.expm1(-(lead + 0.5) * step_min / _FLOW_FADES_MIN)
        expected_mm_h = resize(coarse_mm_h, step.shape)
        np.copyto(step, expected_mm_h, where=np.isnan(step))
        step += weight * (expected_mm_h - step)


def _hide_inflow(case: OutlookCase, rates_mm_h: Floats, inflow: Mask, total_mm: Floats) -> None:
    """In one hour, what comes from outside is unknown again, unless it is foreseen rain."""
    cells = inflow.any(axis=0)
    foreseen = (total_mm[cells] >= WET_MM_H) & ~np.isnan(case.flow.latest[cells])
    rates, total_mm = rates_mm_h[:, cells], total_mm[cells]
    rates[inflow[:, cells] & ~(foreseen & (rates >= WET_MM_H))] = np.nan
    left_mm = np.nansum(rates, axis=0) / len(rates)
    rates *= np.divide(total_mm, left_mm, out=np.ones_like(left_mm), where=foreseen & (left_mm > 0))
    rates_mm_h[:, cells] = rates


def _served_chances(
    case: OutlookCase, of_totals: Floats, of_quarters: Floats, flow_mm_h: Floats
) -> Chances:
    """On the mesh, at the thresholds and for the steps that every model's probabilities have."""
    grid, step_min = case.past.grid, case.past.step_min
    mesh, leads, per_hour = mesh_for(grid), len(flow_mm_h), 60 // step_min
    hours = leads // per_hour
    of_totals, of_quarters = (
        np.array([[resize(field, mesh.shape) for field in ladder] for ladder in each])
        for each in (of_totals[:, _SERVED_LEVELS], of_quarters)
    )
    stepwise = at_steps(of_quarters, events.QUARTER_MIN, step_min)
    totals = of_totals[:hours]
    rates = np.fromiter(stepwise, (np.float32, of_quarters.shape[1:]), leads)
    if flow_share := 1 - case.flow.unsteadiness:
        of_flow = neighbourhood_chances(future_frames(case.past, flow_mm_h))
        totals += flow_share * np.nan_to_num(of_flow.totals - totals)
        rates += flow_share * np.nan_to_num(of_flow.rates - rates)

    rows, columns = mesh_cells(grid, mesh)
    inflow = np.isnan(flow_mm_h[:, rows[:, None], columns])
    unobserved = np.isnan(case.flow.latest[rows[:, None], columns])
    in_hour = inflow[: hours * per_hour].reshape(hours, per_hour, *mesh.shape).any(axis=1)
    for ladders, from_outside in ((totals, in_hour), (rates, inflow)):
        unknown = from_outside & (unobserved | (ladders[:, 0] < _LEAST_INFLOW_CHANCE))
        np.copyto(ladders, np.nan, where=unknown[:, None])
    return Chances.tidied(mesh, totals, rates)

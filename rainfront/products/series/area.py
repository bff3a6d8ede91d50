"""The rain on an area, ready for JSON: the mean and the maximum of each step and total."""

from collections.abc import Iterable

import numpy as np

from rainfront.arrays import Floats
from rainfront.chances import exceedance
from rainfront.frames import Forecast
from rainfront.products.layers import RunningTotal
from rainfront.products.series.steps import STORED, Json, Span, Thresholds, decimals, hour_bounds
from rainfront.times import format_time
from rainfront.watches.areas import Footprint


def area_rain(
    area: Footprint,
    forecast: Forecast,
    span: Span,
    observed: Iterable[Floats],
    thresholds: Thresholds,
) -> Json:
    """`forecast` is cut to the area's window; `observed` has its cells in each observed step."""
    top, left = (each.start for each in area.window)
    cells, leads = (area.rows - top, area.columns - left), len(forecast.frames.times)
    by_hour, by_lead = _highest_chances(forecast, cells, thresholds)
    total, past = _Sum(area, span), []
    for step, rates_mm_h in zip(span.observed_steps, observed, strict=True):
        past.append(_step(area, span, step, rates_mm_h) | {"max_probabilities": None})
        total.add(rates_mm_h)
    series, hourly_totals = [], []
    for hour, (after, until) in enumerate(hour_bounds(leads, span.step_min)):
        hourly = _Sum(area, span._replace(after=after, until=until))
        for lead in range(after, until):
            rates_mm_h = forecast.frames.rates_mm_h[lead][cells]
            stated = _step(area, span, lead + 1, rates_mm_h)
            series.append(stated | {"max_probabilities": by_lead.get(lead)})
            hourly.add(rates_mm_h)
            if span.after <= lead < span.until:
                total.add(rates_mm_h)
        hourly_totals.append(hourly.stated() | {"max_probabilities": by_hour.get(hour)})
    return {
        "cells": len(area.weights),
        "inside_fraction": area.inside_fraction,
        **thresholds.stated(),
        "observed": past,
        "series": series,
        "hourly_totals": hourly_totals,
        "total": total.stated(),
    }


class _Sum:
    """Each cell's own total, since the wettest cell of one step need not be that of the next."""

    def __init__(self, area: Footprint, span: Span) -> None:
        self._area, self._span = area, span
        self._total = RunningTotal((1, len(area.weights)))

    def add(self, rates_mm_h: Floats) -> None:
        self._total.add(rates_mm_h)

    def stated(self) -> Json:
        span = self._span
        field = self._total.over(span.until - span.after, span.step_min)
        assert field.known_fraction is not None
        mean_mm, max_mm, known = _summary(self._area, field.values[0], field.known_fraction[0])
        return _period(span) | {"mean_mm": mean_mm, "max_mm": max_mm, "known_fraction": known}


def _step(area: Footprint, span: Span, step: int, rates_mm_h: Floats) -> Json:
    mean_mm_h, max_mm_h, known = _summary(area, rates_mm_h, ~np.isnan(rates_mm_h))
    return {
        "lead_min": step * span.step_min,
        **_period(span._replace(after=step - 1, until=step)),
        "mean_mm_h": mean_mm_h,
        "max_mm_h": max_mm_h,
        "known_fraction": known,
    }


def _period(span: Span) -> Json:
    start, end = (format_time(span.end_of(step)) for step in (span.after, span.until))
    return {"start": start, "end": end}


def _summary(
    area: Footprint, values: Floats, known_fraction: np.ndarray
) -> tuple[float | None, float | None, float]:
    """The mean and the maximum of the known part, and how much that is of the whole."""
    known = known_fraction > 0
    if not known.any():
        return None, None, 0.0
    mean = np.average(values[known], weights=area.weights[known])
    share = (area.weights * known_fraction).sum()
    mean, highest, share = np.round([mean, values[known].max(), share], 4)
    return float(mean), float(highest), float(share)


def _highest_chances(
    forecast: Forecast, cells: tuple[np.ndarray, np.ndarray], thresholds: Thresholds
) -> list[dict[int, list[float]]]:
    """By hour and by lead, from 0, those of the likeliest cell; left out where none is known."""
    chances = forecast.chances
    if chances is None:
        return [{}, {}]
    rows, columns = chances.cells(forecast.frames.grid)
    touched = np.zeros(chances.grid.shape, bool)
    touched[rows[cells[0]], columns[cells[1]]] = True
    found = []
    both = chances.totals, chances.rates
    for fields, stored, wanted in zip(both, STORED, thresholds, strict=True):
        inside = fields[..., touched]
        highest = [np.fmax.reduce(exceedance(inside, stored, each), axis=-1) for each in wanted]
        by_period = enumerate(decimals(np.transpose(highest)).tolist())
        found.append({n: each for n, each in by_period if each[0] >= 0})
    return found

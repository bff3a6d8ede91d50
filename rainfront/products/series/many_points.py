"""The rain at many places, as arrays with a row for each."""

from collections.abc import Iterable

import numpy as np

from rainfront.arrays import Floats
from rainfront.frames import WET_MM_H, known_total
from rainfront.precision import from_codes
from rainfront.products.series.steps import Json, Series, Span, Thresholds, chances_at, hour_bounds


def points_rain(
    series: Series, span: Span, observed: Iterable[Floats], thresholds: Thresholds
) -> Json:
    """`observed` has the places' rates in each of the span's observed steps."""
    codes, percent = series
    rates_mm_h, step_min = from_codes(codes), span.step_min
    leads, by_step = rates_mm_h.shape[1], np.ascontiguousarray(rates_mm_h.T)
    hours = hour_bounds(leads, step_min)
    hourly = np.array([known_total(by_step[after:until], step_min) for after, until in hours])
    total_mm, known_fraction = known_total(np.vstack([*observed, by_step[span.leads]]), step_min)
    wet = rates_mm_h >= np.float32(WET_MM_H)
    by_hour, by_lead = chances_at(percent.T, leads, thresholds) if percent.size else (None, None)
    return {
        "rate_mm_h": rates_mm_h,
        "hourly_mm": np.ascontiguousarray(hourly[:, 0].T.round(4)),
        "hourly_known_fraction": np.ascontiguousarray(hourly[:, 1].T.round(4)),
        "total_mm": total_mm.round(4),
        "total_known_fraction": known_fraction.round(4),
        "rain_start_min": np.where(wet.any(axis=1), wet.argmax(axis=1) * step_min, np.nan),
        "hourly_probabilities": by_hour,
        "rate_probabilities": by_lead if thresholds.rates_mm_h else None,
    }

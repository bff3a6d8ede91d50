"""The rain at one place, ready for JSON: its steps, its totals, and when rain starts and ends.

A place has a few dozen numbers, which plain Python handles several times as fast as NumPy. NaN
is unknown, and is written as null.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rainfront.chances import TOTALS_MM, from_percent
from rainfront.frames import WET_MM_H
from rainfront.precision import from_codes
from rainfront.products.series.steps import (
    STORED,
    Json,
    Series,
    Span,
    Thresholds,
    chances_at,
    decimals,
    hour_bounds,
)
from rainfront.times import MINUTE_S, Time, format_time

_RATES_MM_H = decimals(from_codes(np.arange(2**16, dtype=np.uint16)))
_PROBABILITIES = decimals(from_percent(np.arange(256, dtype=np.uint8)))


def point_rain(
    series: Series, span: Span, observed_mm_h: Sequence[float] = (), thresholds: Thresholds = STORED
) -> Json:
    """`observed_mm_h` holds the span's observed steps."""
    rates_mm_h = _RATES_MM_H.take(series[0]).tolist()
    leads, step_min = len(rates_mm_h), span.step_min
    times = _step_times(span.issue_time, step_min, 0, leads)
    by_hour, by_lead = _probabilities(series[1], leads, step_min, thresholds)
    hourly_totals = [
        _total(times[after], times[until], step_min, rates_mm_h[after:until], chances)
        for (after, until), chances in zip(hour_bounds(leads, step_min), by_hour, strict=False)
    ]
    observed = []
    if observed_mm_h:
        past = _step_times(span.issue_time, step_min, span.after, min(span.until, 0))
        observed = _steps(span.after, past, step_min, observed_mm_h, [None] * len(observed_mm_h))
    return {
        **thresholds.stated(),
        "observed": observed,
        "series": _steps(0, times, step_min, rates_mm_h, by_lead),
        "hourly_totals": hourly_totals,
        "total": _span_total(span, observed_mm_h, rates_mm_h[span.leads]),
        "rain": _first_spell(times, rates_mm_h),
    }


@lru_cache(maxsize=64)
def _step_times(issue_time: Time, step_min: int, after: int, until: int) -> list[str]:
    """The ends of the steps from `after` to `until`."""
    return [format_time(issue_time + n * step_min * MINUTE_S) for n in range(after, until + 1)]


def _probabilities(
    percent: NDArray[np.uint8], leads: int, step_min: int, thresholds: Thresholds
) -> tuple[list[Any], list[Any]]:
    """For each hour and each lead, a list by threshold or None."""
    if not percent.size:
        return [None] * leads, [None] * leads
    if thresholds == STORED:
        stored, hourly = _PROBABILITIES.take(percent), leads * step_min // 60 * len(TOTALS_MM)
        by_hour = stored[:hourly].reshape(-1, len(TOTALS_MM)).tolist()
        by_lead = stored[hourly:].reshape(leads, -1).tolist()
    else:
        by_hour, by_lead = (
            decimals(each[0]).tolist() for each in chances_at(percent[:, None], leads, thresholds)
        )
    return [*_known_or_none(by_hour), None], _known_or_none(by_lead)


def _known_or_none(chances: list[list[float]]) -> list[list[float] | None]:
    return [each if each[0] >= 0 else None for each in chances]


def _steps(
    after: int, times: list[str], step_min: int, rates_mm_h: Sequence[float], chances: list[Any]
) -> list[Json]:
    leads_min = range((after + 1) * step_min, (after + len(times)) * step_min, step_min)
    millionths = step_min * 1e6 / 60  # enough decimals for the steps to add up to their hour
    return [
        {
            "lead_min": lead_min,
            "start": start,
            "end": end,
            "rate_mm_h": rate_mm_h,
            "amount_mm": (rate_mm_h * millionths + 0.5) // 1 / 1e6,
            "probabilities": probabilities,
        }
        for lead_min, start, end, rate_mm_h, probabilities in zip(
            leads_min, times, times[1:], rates_mm_h, chances, strict=False
        )
    ]


def _known_mm(step_min: int, rates_mm_h: Sequence[float]) -> tuple[float | None, int]:
    """The sum of the known steps, and their number."""
    known = [rate_mm_h for rate_mm_h in rates_mm_h if rate_mm_h >= 0]
    return round(sum(known) * step_min / 60 * 1e4) / 1e4 if known else None, len(known)


def _total(
    start: str, end: str, step_min: int, rates_mm_h: Sequence[float], chances: Any = None
) -> Json:
    amount_mm, known = _known_mm(step_min, rates_mm_h)
    return {
        "start": start,
        "end": end,
        "amount_mm": amount_mm,
        "known_fraction": round(known / len(rates_mm_h) * 1e4) / 1e4,
        "at_least": known < len(rates_mm_h),
        "probabilities": chances,
    }


def _span_total(span: Span, observed_mm_h: Sequence[float], forecast_mm_h: list[float]) -> Json:
    times = _step_times(*span)
    total = _total(times[0], times[-1], span.step_min, [*observed_mm_h, *forecast_mm_h])
    del total["probabilities"]
    total["observed_mm"] = _known_mm(span.step_min, observed_mm_h)[0]
    total["forecast_mm"] = _known_mm(span.step_min, forecast_mm_h)[0]
    return total


def _first_spell(times: Sequence[str], rates_mm_h: Sequence[float]) -> Json:
    """Dry is said only when every step is known, and an end only where a dry step follows."""
    first = next((n for n, rate_mm_h in enumerate(rates_mm_h) if rate_mm_h >= WET_MM_H), None)
    if first is None:
        return {"outlook": "dry" if sum(rates_mm_h) >= 0 else "unknown", "start": None, "end": None}
    end = None
    for n in range(first, len(rates_mm_h)):
        if not rates_mm_h[n] >= WET_MM_H:
            end = times[n] if rates_mm_h[n] >= 0 else None
            break
    return {"outlook": "rain", "start": times[first], "end": end}

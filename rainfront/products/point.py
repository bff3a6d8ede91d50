"""The forecast at one place: its steps, its totals, and when rain starts and ends."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rainfront.arrays import Floats
from rainfront.frames import WET_MM_H, known_total
from rainfront.times import MINUTE_S, Time


@dataclass(frozen=True)
class Step:
    lead_min: int
    start: Time
    end: Time
    rate_mm_h: float | None
    amount_mm: float | None


@dataclass(frozen=True)
class Total:
    start: Time
    end: Time
    amount_mm: float | None
    known_fraction: float
    at_least: bool


@dataclass(frozen=True)
class Spell:
    """The first spell of rain. "dry" is said only when every step is known."""

    outlook: Literal["rain", "dry", "unknown"]
    start: Time | None = None
    end: Time | None = None


def steps(issue_time: Time, step_min: int, rates_mm_h: Floats) -> list[Step]:
    step_s = step_min * MINUTE_S
    return [
        Step(
            lead_min=(index + 1) * step_min,
            start=issue_time + index * step_s,
            end=issue_time + (index + 1) * step_s,
            rate_mm_h=_number(rate_mm_h, 2),
            # Enough decimals for the steps to add up to their hour.
            amount_mm=_number(round(rate_mm_h, 2) * step_min / 60, 6),
        )
        for index, rate_mm_h in enumerate(rates_mm_h.tolist())
    ]


def total(start: Time, step_min: int, rates_mm_h: Floats) -> Total:
    amount_mm, known_fraction = known_total(rates_mm_h, step_min)
    end = start + len(rates_mm_h) * step_min * MINUTE_S
    at_least = bool(known_fraction < 1)
    return Total(start, end, _number(amount_mm, 4), round(float(known_fraction), 4), at_least)


def hourly_totals(issue_time: Time, step_min: int, rates_mm_h: Floats) -> list[Total]:
    per_hour = 60 // step_min
    return [
        total(issue_time + first * step_min * MINUTE_S, step_min, rates_mm_h[first:][:per_hour])
        for first in range(0, len(rates_mm_h), per_hour)
    ]


def first_spell(issue_time: Time, step_min: int, rates_mm_h: Floats) -> Spell:
    """The spell has no end if it outlasts the forecast or runs into unknown steps."""
    wet = rates_mm_h >= np.float32(WET_MM_H)
    if not wet.any():
        return Spell("unknown" if np.isnan(rates_mm_h).any() else "dry")
    first, step_s = int(wet.argmax()), step_min * MINUTE_S
    after = first + int(np.r_[wet[first:], False].argmin())
    ends = after < len(wet) and not np.isnan(rates_mm_h[after])
    return Spell("rain", issue_time + first * step_s, issue_time + after * step_s if ends else None)


def _number(value: float | Floats, decimals: int) -> float | None:
    return None if np.isnan(value) else round(float(value), decimals)

"""What all series share: their span of steps, their thresholds and their stored form."""

from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rainfront.arrays import Floats
from rainfront.chances import RATES_MM_H, TOTALS_MM, exceedance, from_percent
from rainfront.times import MINUTE_S, Time

# Along the last axis: the code of each lead's rate, and the percent of each hour's thresholds
# followed by each lead's. A nowcast with no probabilities has no percent.
Series: TypeAlias = tuple[NDArray[np.uint16], NDArray[np.uint8]]
Json: TypeAlias = dict[str, Any]


class Span(NamedTuple):
    """The steps after `after` up to `until`. Step 1 is the first lead, and 0 the last observed."""

    issue_time: Time
    step_min: int
    after: int
    until: int

    @property
    def observed_steps(self) -> range:
        return range(self.after + 1, min(self.until, 0) + 1)

    @property
    def leads(self) -> slice:
        """Its part of the forecast's series."""
        return slice(max(self.after, 0), max(self.until, 0))

    def end_of(self, step: int) -> Time:
        return self.issue_time + step * self.step_min * MINUTE_S


class Thresholds(NamedTuple):
    totals_mm: tuple[float, ...] = TOTALS_MM
    rates_mm_h: tuple[float, ...] = RATES_MM_H

    def stated(self) -> Json:
        return {"rate_thresholds_mm_h": self.rates_mm_h, "total_thresholds_mm": self.totals_mm}


STORED = Thresholds()


def decimals(values: Floats) -> Floats:
    """Rates or probabilities as the short numbers that their float32 values stand for."""
    return values.astype(float).round(2)


@lru_cache(maxsize=64)
def hour_bounds(leads: int, step_min: int) -> list[tuple[int, int]]:
    """The last may be part of an hour."""
    return list(pairwise([*range(0, leads, 60 // step_min), leads]))


def chances_at(percent: np.ndarray, leads: int, thresholds: Thresholds) -> tuple[Floats, Floats]:
    """From (plane, place) percent, (place, hour, threshold) and (place, lead, threshold)."""
    hourly = len(percent) - leads * len(RATES_MM_H)
    parts = []
    for planes, stored, wanted in zip(np.split(percent, [hourly]), STORED, thresholds, strict=True):
        periods, places = len(planes) // len(stored), planes.shape[1]
        chances = np.empty((places, periods, len(wanted)), np.float32)
        if wanted:
            known = from_percent(planes).reshape(periods, len(stored), places)
            for n, amount in enumerate(wanted):
                chances[..., n] = exceedance(known, stored, amount).T
        parts.append(chances)
    return parts[0], parts[1]

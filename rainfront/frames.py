"""Frames of rain, observed or forecast. Unknown is NaN and is never dry."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from rainfront.arrays import Floats, Integers
from rainfront.chances import Chances
from rainfront.covariates import Covariates
from rainfront.grid import Grid
from rainfront.times import MINUTE_S, Time

ObservedBy: TypeAlias = Literal["gauges", "radar", "both"]

# Above the heaviest minute of rain ever measured (31 mm).
MAX_RATE_MM_H = 2000.0
WET_MM_H = 0.1
# Rain that was last seen longer ago than this is unknown.
MAX_AGE_MIN = 18


@dataclass(frozen=True)
class Frame:
    """The mean rate over the step that ends at `time`, as float32 (row, column)."""

    time: Time
    rates_mm_h: Floats
    observed_by: ObservedBy
    gauge_count: int = 0
    radars: tuple[str, ...] = ()


def _no_covariate(_name: str) -> None:
    return None


@dataclass(frozen=True)
class Frames:
    """Mean rates over the steps that end at `times`, as float32 (time, row, column)."""

    grid: Grid
    step_min: int
    times: Integers
    rates_mm_h: Floats
    observed_by: ObservedBy
    gauges_only: tuple[int, ...] = ()  # the indices of such frames among others
    # Gives another gridded variable by its name, as of the last time; None where there is none.
    covariate: Callable[[str], Floats | None] = field(default=_no_covariate, compare=False)

    def observed_indices(self) -> Integers:
        """The frames in which anything is known."""
        return np.flatnonzero([not np.isnan(frame).all() for frame in self.rates_mm_h])

    def nothing_known(self) -> bool:
        # Newest first: that frame usually settles it.
        return all(np.isnan(frame).all() for frame in self.rates_mm_h[::-1])


@dataclass(frozen=True)
class Forecast:
    """Future frames, and what made them."""

    frames: Frames
    issue_time: Time
    model: str
    device: str = "cpu"
    weights: str | None = None
    fallback_reason: str | None = None
    chances: Chances | None = None

    @property
    def leads_min(self) -> Integers:
        return (self.frames.times - self.issue_time) // MINUTE_S

    def provenance(self) -> dict[str, str]:
        """What made it, less what does not apply."""
        facts = {
            "model": self.model,
            "device": self.device,
            "weights": self.weights,
            "fallback_reason": self.fallback_reason,
            "observed_by": self.frames.observed_by,
        }
        return {name: value for name, value in facts.items() if value}


def stack_frames(
    grid: Grid,
    step_min: int,
    times: range,
    frames: list[Frame],
    covariates: Covariates | None = None,
) -> Frames:
    """One frame for each of `times`, wholly unknown where `frames` has none."""
    rates_mm_h = np.full((len(times), *grid.shape), np.nan, np.float32)
    for frame in frames:
        rates_mm_h[times.index(frame.time)] = frame.rates_mm_h
    kinds = {frame.observed_by for frame in frames}
    gauges_only = sorted(times.index(f.time) for f in frames if f.observed_by == "gauges")
    last_radar = max((f.time for f in frames if f.observed_by != "gauges"), default=times[-1])
    if gauges_only and times[gauges_only[-1]] - last_radar > MAX_AGE_MIN * MINUTE_S:
        kinds = {"gauges"}  # the radar has stopped
    observed_by: ObservedBy = kinds.pop() if len(kinds) == 1 else "both"
    covariate = partial(covariates.at, times[-1]) if covariates else _no_covariate
    return Frames(
        grid, step_min, np.array(times), rates_mm_h, observed_by, tuple(gauges_only), covariate
    )


def known_total(rates_mm_h: Floats, step_min: int) -> tuple[Floats, Floats]:
    """Sum over the first axis: the mm of the known steps (NaN if none) and their share.

    >>> known_total(np.array([10.0, np.nan]), step_min=6)
    (array(1.), array(0.5))
    """
    known = np.isfinite(rates_mm_h)
    steps = known.sum(axis=0)
    total_mm = np.sum(rates_mm_h, axis=0, where=known, dtype=np.float64) * step_min / 60
    return np.where(steps > 0, total_mm, np.nan), np.asarray(steps / len(rates_mm_h))

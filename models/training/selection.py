"""Which issue times are trained on, and which are held out."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.card import View
from models.outlook.evidence import history_min
from models.training.recordings import Recording
from rainfront.arrays import Integers, Mask
from rainfront.frames import Frames
from rainfront.times import MINUTE_S, Time

# Judged on the last input frame. Choosing by what followed would teach that rain always comes.
WET_SHARE = 0.01
# Radar often comes in short runs, so training also takes issue times near the end of one.
_LEAST_AHEAD_MIN = 30
_HELD_OUT_SHARE = 0.2
_DRY_STRENGTH_MM_H = 0.005


@dataclass(frozen=True)
class Windows:
    """Issue times of a recording, each with `past_steps` frames up to it and none missing."""

    recording: Recording
    past_steps: int
    lead_steps: int
    issues: Integers  # indices of the recording's frames
    earlier_steps: int = 0  # that are read too, where there are any

    def __len__(self) -> int:
        return len(self.issues)

    @property
    def times(self) -> Integers:
        return self.recording.times[self.issues]

    @property
    def starts(self) -> Integers:
        return self.times - (self.past_steps + self.earlier_steps) * self._step_s

    @property
    def ends(self) -> Integers:
        return self.times + self.lead_steps * self._step_s

    @property
    def _step_s(self) -> int:
        return self.recording.step_min * MINUTE_S

    def time(self, n: int) -> Time:
        return int(self.recording.times[self.issues[n]])

    def past(self, n: int) -> Frames:
        steps = self.past_steps + self.earlier_steps
        return self.recording.frames(self.time(n) - steps * self._step_s, steps)

    def future(self, n: int) -> Frames:
        return self.recording.frames(self.time(n), self.lead_steps)

    def where(self, kept: Mask | Integers | slice) -> "Windows":
        return replace(self, issues=self.issues[kept])

    def wet(self) -> "Windows":
        return self.where(self.recording.wet_shares[self.issues] >= WET_SHARE)

    def in_months(self, months: Collection[int]) -> "Windows":
        month = self.times.astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1
        return self.where(np.isin(month, list(months)))

    def every(self, minutes: int) -> "Windows":
        """Those on a clock whose ticks are whole frames, and at least that far apart."""
        return self.where(self.times // self._step_s % math.ceil(minutes * 60 / self._step_s) == 0)

    def favouring_heavy(self, most: int) -> "Windows":
        """At most so many, drawn in proportion to the strength of the rain at the issue time."""
        if len(self) <= most:
            return self
        weights = np.maximum(self.recording.strengths_mm_h(self.issues), _DRY_STRENGTH_MM_H)
        marks = np.linspace(0, weights.sum(), most, endpoint=False)
        return self.where(np.unique(np.searchsorted(weights.cumsum(), marks, "right")))

    def followed_by(self, steps: int) -> "Windows":
        times = self.recording.times
        ahead = np.searchsorted(times, self.times + steps * self._step_s, "right") - 1 - self.issues
        return self.where(ahead == steps)


def all_windows(recording: Recording, view: View, horizon_min: int) -> Windows:
    """The Guizhou study's Pre-P set. Its Hea-P set is `.in_months(...).wet()` of it."""
    step_min, times = recording.step_min, recording.times
    past_steps = math.ceil(view.past_steps * (view.step_min or step_min) / step_min)
    issues = np.arange(past_steps - 1, len(times))
    whole = times[issues] - times[issues - past_steps + 1] == (past_steps - 1) * step_min * MINUTE_S
    earlier_steps = (
        history_min(recording.observed_by) // step_min - past_steps if view.outlook else 0
    )
    lead_steps = math.ceil(horizon_min / step_min)
    windows = Windows(recording, past_steps, lead_steps, issues[whole], earlier_steps)
    return windows.followed_by(math.ceil(min(horizon_min, _LEAST_AHEAD_MIN) / step_min))


def cases_among(windows: Windows) -> Windows:
    """Those that can be scored: it rains, and every lead was observed."""
    return windows.followed_by(windows.lead_steps).wet()


def latest(sets: Sequence[Windows]) -> list[Windows]:
    """The last fifth of the issue times. One cut serves all sets, as they may hold one storm."""
    times = np.sort(np.concatenate([windows.times for windows in sets]))
    cut = times[int((1 - _HELD_OUT_SHARE) * len(times))] if len(times) else 0
    return [windows.where(windows.times >= cut) for windows in sets]


def apart_from(windows: Windows, held_out: Sequence[Windows]) -> Windows:
    """Those that share no minute with the span of any held-out set."""
    for other in filter(None, held_out):
        windows = windows.where(
            (windows.ends <= other.starts[0]) | (windows.starts >= other.ends[-1])
        )
    return windows


def thinned(sets: Sequence[Windows], most: int) -> list[Windows]:
    """About `most` in all, evenly spread, and at least one of each set that has any."""
    stride = max(1, math.ceil(sum(map(len, sets)) / most))
    return [windows.where(slice(None, None, stride)) for windows in sets if windows]

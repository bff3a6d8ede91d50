"""When the scores are reason enough to serve another model, as docs/models/trust.md states."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from rainfront.times import DAY_S, HOUR_S, Time, format_time
from rainfront.trust.evidence import Block, Event, split_into_events
from rainfront.trust.settings import RECENT_EVENTS, TrustSettings
from rainfront.trust.standing import Standing, standing_of

MEMORY_S = 180 * DAY_S

# High, because the question is asked again after every block.
_CONFIDENCE = 0.995
_LEAST_GAIN = 0.005
# Forecasting too much rain raises ETS by itself.
_MOST_BIAS = 1.6
_MOST_FAILED_SHARE = 0.2
_FAILING_BLOCKS = 2


class Switch(NamedTuple):
    model: str
    reason: str


@dataclass(frozen=True)
class Contest:
    """The evidence at one moment. Models go by name; `keys` gives each one's key in the trials."""

    settings: TrustSettings
    keys: Mapping[str, str]
    incumbent: str
    default: str
    blocks: Sequence[Block]  # oldest first
    now: Time
    switched_at: Time | None = None
    # A model that was displaced must earn its place again, on later cases.
    displaced_at: Mapping[str, Time] = field(default_factory=dict)

    def review(self) -> Switch | None:
        if switch := self._give_up_on_incumbent():
            return switch
        challengers = {name: self.standing(name) for name in self.keys if name != self.incumbent}
        ready = [name for name, each in challengers.items() if not self._objection(each)]
        if not ready:
            return None
        best = max(ready, key=lambda name: _gain(challengers[name]))
        return Switch(best, f"{best} did better: {self._comparison(challengers[best])}")

    def standing(self, model: str) -> Standing:
        since = self.displaced_at.get(model, -math.inf) if model != self.incumbent else -math.inf
        events = [[block for block in each if block.start >= since] for each in self._events]
        return standing_of(self.keys[model], self.keys[self.incumbent], events)

    def verdict(self, standing: Standing) -> str:
        """One sentence on a challenger."""
        objection = self._objection(standing) or "Clearly better"
        if standing.mean_ets is None:
            return objection
        return f"{objection}: {self._comparison(standing)}"

    @cached_property
    def _events(self) -> list[Event]:
        """Cases that were scored at other leads or thresholds than the newest do not add up."""
        if not self.blocks:
            return []
        yardstick = self.blocks[-1].trials[-1].yardstick
        blocks = [
            replace(block, trials=[each for each in block.trials if each.yardstick == yardstick])
            for block in self.blocks
        ]
        return split_into_events(blocks)[-RECENT_EVENTS:]

    def _objection(self, standing: Standing) -> str | None:
        tried, needed = standing.cases + standing.failed_cases, self.settings.min_events
        if standing.failed_cases > _MOST_FAILED_SHARE * tried:
            return f"No forecast in {standing.failed_cases:,} of {tried:,} cases"
        if standing.rain_events < needed:
            return f"Needs {needed} rain events"
        if standing.reference_mean_ets is None:
            return "Needs more rain"
        gain = _gain(standing)
        if gain <= 0:
            return "No better"
        if gain < max(_LEAST_GAIN, self.settings.margin * standing.reference_mean_ets):
            return "Better by less than the margin"
        if gain <= _student_t(standing.rain_events - 1) * standing.standard_error:
            return "Better, but it may be chance"
        if standing.frequency_bias > max(_MOST_BIAS, standing.reference_frequency_bias):
            return f"Better, but forecasts rain {standing.frequency_bias:.1f} times too often"
        settled = self.blocks[0].start if self.switched_at is None else self.switched_at
        if self.now < (until := settled + self.settings.dwell_hours * HOUR_S):
            return f"Better, but the choice is held for the cases up to {format_time(until)}"
        return None

    def _give_up_on_incumbent(self) -> Switch | None:
        """Optical flow stands in for a model that fails, where the default may do better."""
        if self.incumbent == self.default:
            return None
        latest = [block for event in self._events for block in event][-_FAILING_BLOCKS:]
        lately = standing_of(self.keys[self.incumbent], self.keys[self.default], [latest])
        if lately.failed_cases <= lately.cases:
            return None
        return Switch(
            self.default,
            f"{self.incumbent} gave no forecast in {lately.failed_cases:,} of the last "
            f"{lately.failed_cases + lately.cases:,} cases ({lately.last_failure})",
        )

    def _comparison(self, standing: Standing) -> str:
        events = (
            "1 rain event" if standing.rain_events == 1 else f"{standing.rain_events} rain events"
        )
        return (
            f"mean ETS {standing.mean_ets:.3f} against {standing.reference_mean_ets:.3f} for "
            f"{self.incumbent}, on the same {standing.cases:,} cases in {events}"
        )


def _gain(standing: Standing) -> float:
    return (standing.mean_ets or 0) - (standing.reference_mean_ets or 0)


def _student_t(degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit  # slow to import, and seldom needed

    return float(stdtrit(degrees_of_freedom, _CONFIDENCE))

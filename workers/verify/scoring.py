"""Adds one case to the stored sums. Runs in the verify worker's child process."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from models.run import make_forecast
from rainfront.domain import Domain
from rainfront.errors import RainfrontError
from rainfront.frames import Forecast
from rainfront.gauges.minutes import Minutes
from rainfront.storage.frames import PackedFrames, unpack_frames
from rainfront.storage.nowcasts import Nowcast, unpack_forecast
from rainfront.storage.packing import Chunk
from rainfront.storage.scores import Sum
from rainfront.verification import GaugeTruth, Tally, Truth, map_forecast, tally_forecast
from workers.trust.runnable import Runnable


@dataclass(frozen=True)
class Case:
    domain: Domain
    nowcast: Nowcast
    chunks: list[Chunk]
    past: PackedFrames
    observed: PackedFrames
    gauges: Minutes


class Scored(NamedTuple):
    """One model's sums with the case added, and its tally of this case alone."""

    sums: list[Sum]
    tally: Tally
    weights: str | None


class NoForecastError(RainfrontError):
    """A shadow fell back. The forecast is optical flow's, and not to be credited to it."""


def add_case(case: Case, models: list[Runnable], sums: list[Sum]) -> dict[str, Scored]:
    truth, settings = _truth(case), case.domain.verify
    scored = {}
    for model in models:
        forecast = _forecast(case, model)
        tally = tally_forecast(forecast, truth, settings)
        new = {"tally": tally, "map": map_forecast(forecast, truth, settings)}
        added = [_plus(each, new[each.kind]) for each in sums if each.model == model.name]
        scored[model.name] = Scored(added, tally, forecast.weights)
    return scored


def _truth(case: Case) -> Truth:
    domain, stations = case.domain, case.gauges.stations
    times = domain.forecast_times(case.nowcast.issue_time, case.nowcast.lead_steps)
    gauges = GaugeTruth(stations, case.gauges.step_rates(times, domain.step_min))
    return Truth(unpack_frames(domain, times, case.observed), gauges if stations else None)


def _forecast(case: Case, model: Runnable) -> Forecast:
    """A shadow is made only now, from the very frames that the nowcast had."""
    domain, nowcast = case.domain, case.nowcast
    if model.name == nowcast.model:
        return unpack_forecast(domain, nowcast, case.chunks)
    past = unpack_frames(domain, domain.history_times(nowcast.issue_time), case.past)
    forecast = make_forecast(model.location, past, nowcast.lead_steps)
    if forecast.fallback_reason:
        raise NoForecastError(model.without_location(forecast.fallback_reason))
    return forecast


def _plus(old: Sum, new: Any) -> Sum:
    """`new` is a `Tally` or an `EtsMap`."""
    total = type(new).from_bytes(old.packed) + new if old.cases else new
    return old._replace(cases=old.cases + 1, packed=total.to_bytes())

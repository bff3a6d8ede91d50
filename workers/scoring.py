"""Adds one case to the stored sums. Runs in the verify worker's child process."""

from dataclasses import dataclass
from typing import Any

from models.run import make_forecast
from rainfront.domain import Domain
from rainfront.frames import Forecast
from rainfront.gauges.minutes import Minutes
from rainfront.storage.frames import PackedFrames, unpack_frames
from rainfront.storage.nowcasts import Nowcast, unpack_forecast
from rainfront.storage.packing import Chunk
from rainfront.storage.scores import Sum
from rainfront.verification import GaugeTruth, Truth, map_forecast, tally_forecast


@dataclass(frozen=True)
class Case:
    domain: Domain
    nowcast: Nowcast
    chunks: list[Chunk]
    past: PackedFrames
    observed: PackedFrames
    gauges: Minutes


def add_case(case: Case, sums: list[Sum]) -> list[Sum]:
    truth, settings = _truth(case), case.domain.verify
    added = []
    for model in sorted({each.model for each in sums}):
        forecast = _forecast(case, model)
        new = {
            "tally": tally_forecast(forecast, truth, settings),
            "map": map_forecast(forecast, truth, settings),
        }
        added += [_plus(each, new[each.kind]) for each in sums if each.model == model]
    return added


def _truth(case: Case) -> Truth:
    domain, stations = case.domain, case.gauges.stations
    times = domain.forecast_times(case.nowcast.issue_time, case.nowcast.lead_steps)
    gauges = GaugeTruth(stations, case.gauges.step_rates(times, domain.step_min))
    return Truth(unpack_frames(domain, times, case.observed), gauges if stations else None)


def _forecast(case: Case, model: str) -> Forecast:
    """A baseline is made only now, from the very frames that the nowcast had."""
    domain, nowcast = case.domain, case.nowcast
    if model == nowcast.model:
        return unpack_forecast(domain, nowcast, case.chunks)
    past = unpack_frames(domain, domain.history_times(nowcast.issue_time), case.past)
    return make_forecast(model, past, nowcast.lead_steps)


def _plus(old: Sum, new: Any) -> Sum:
    """`new` is a `Tally` or an `EtsMap`."""
    total = type(new).from_bytes(old.packed) + new if old.cases else new
    return old._replace(cases=old.cases + 1, packed=total.to_bytes())

"""The period and the thresholds that a series is asked for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from fastapi import Depends, Query

from app.api.dependencies import listed
from app.api.rain_maps import MAX_TOTAL_MIN, RainMap, check_work
from app.api.served import Served
from rainfront.arrays import Floats, Integers
from rainfront.chances import RATES_MM_H, TOTALS_MM
from rainfront.errors import InputError, TooLargeError
from rainfront.frames import MAX_RATE_MM_H
from rainfront.products.series.steps import Span, Thresholds
from rainfront.storage import frames
from rainfront.storage.packing import unpack_frame
from rainfront.times import MINUTE_S, format_time, parse_time
from workers.backend import Backend

MAX_THRESHOLDS = 12

_MINUTES = re.compile(r"\s*[-+]?[0-9]{1,6}")
_WHEN = "ISO 8601, or minutes from the issue time. "
Start = Annotated[
    str | None, Query(description=_WHEN + "The issue time where left out", examples=["-60"])
]
End = Annotated[
    str | None, Query(description=_WHEN + "The horizon where left out", examples=["60"])
]


@dataclass(frozen=True)
class Period:
    """Its rain is observed up to a nowcast's issue time, and forecast from there."""

    span: Span
    rain_map: RainMap

    @classmethod
    def asked(cls, backend: Backend, served: Served, start: str | None, end: str | None) -> Self:
        """Widened to whole steps."""
        domain, nowcast = served.stored.domain, served.nowcast
        horizon_s = nowcast.lead_steps * domain.step_s
        start_s = _seconds_from_issue(served, "start", start, default_s=0)
        end_s = _seconds_from_issue(served, "end", end, default_s=horizon_s)
        if end_s > horizon_s:
            horizon = format_time(nowcast.issue_time + horizon_s)
            raise InputError(f"end is past the forecast, which runs until {horizon}")
        if start_s >= end_s:
            raise InputError("start must be before end; it is the issue time where left out")
        if start_s < -MAX_TOTAL_MIN * MINUTE_S:
            raise TooLargeError(f"start is at most {MAX_TOTAL_MIN // 60} h before the issue time")
        after, until = start_s // domain.step_s, -(-end_s // domain.step_s)
        minutes = (until - after) * domain.step_min
        rain_map = RainMap.of_nowcast(backend, served, "total", until, minutes, None)
        check_work([rain_map])
        return cls(Span(nowcast.issue_time, domain.step_min, after, until), rain_map)

    def observed(self, backend: Backend, rows: Integers, columns: Integers) -> Iterator[Floats]:
        """Some cells' rates in one observed step after another; unknown where there is no frame."""
        refs = {frame.time: frame.ref for frame in self.rain_map.observed}
        for step in self.span.observed_steps:
            if ref := refs.get(self.span.end_of(step)):
                with backend.database.read() as connection:
                    packed = frames.load_packed(connection, self.rain_map.stored.id, [ref])[ref]
                yield unpack_frame(packed, (rows, columns))
            else:
                yield np.full(len(rows), np.nan, np.float32)


def _seconds_from_issue(served: Served, name: str, text: str | None, default_s: int) -> int:
    if text is None:
        return default_s
    if _MINUTES.fullmatch(text):
        return int(text.strip()) * MINUTE_S
    try:
        return parse_time(text) - served.nowcast.issue_time
    except InputError as error:
        raise InputError(f"{name}: {error}, nor whole minutes such as -60") from None


def _levels(unit: str) -> Any:
    return Query(description=f"Of the probabilities of {unit}, with commas", examples=[["1,10"]])


async def _thresholds(
    threshold: Annotated[list[str] | None, _levels("hourly totals, in mm")] = None,
    rate_threshold: Annotated[list[str] | None, _levels("rates, in mm/h")] = None,
) -> Thresholds:
    return Thresholds(
        _read_levels("threshold", threshold) or TOTALS_MM,
        _read_levels("rate_threshold", rate_threshold) or RATES_MM_H,
    )


TheThresholds = Annotated[Thresholds, Depends(_thresholds)]


def _read_levels(name: str, texts: list[str] | None) -> tuple[float, ...]:
    try:
        levels = tuple(sorted({float(text) for text in listed(texts)}))
        if not all(TOTALS_MM[0] <= level <= MAX_RATE_MM_H for level in levels):
            raise ValueError
    except ValueError:
        raise InputError(
            f"{name} must be numbers from {TOTALS_MM[0]:g} to {MAX_RATE_MM_H:g}, with commas"
        ) from None
    if len(levels) > MAX_THRESHOLDS:
        raise TooLargeError(f"{name} takes at most {MAX_THRESHOLDS} values")
    return levels

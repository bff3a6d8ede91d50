"""How each gauge is doing, from its stored readings, flags and overrides."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from rainfront.analysis.observed import Verdict
from rainfront.domain import MAX_PERIOD_MIN
from rainfront.frames import known_total
from rainfront.gauges.minutes import by_minute
from rainfront.quality import Flag
from rainfront.storage import readings
from rainfront.storage.observed import StoredObserved
from rainfront.times import HOUR_S, MINUTE_S, Time
from rainfront.watches.gauges import patience_min

State: TypeAlias = Literal["ok", "flagged", "silent", "blocked"]

# A flag shows for this long, so that a single spike can be seen.
_SHOWN_MIN = 15


@dataclass(frozen=True)
class StationState:
    name: str
    lat: float
    lon: float
    state: State
    flag: str | None
    reason: str
    override: Verdict
    last_time: Time | None
    last_hour_mm: float | None
    known_fraction: float


@dataclass(frozen=True)
class FlaggedReading:
    start: Time
    end: Time
    rain_mm: float | None
    flag: str | None


def station_states(observed: StoredObserved, now: Time) -> list[StationState]:
    """By name. A gauge that has moved is shown where it last reported."""
    after = now - 2 * HOUR_S
    minutes = by_minute(observed.readings(after, now), after, now)
    flags = readings.load_flags(observed.connection, observed.stored.id, minutes)
    last_hour = minutes.without(flags > 0).amounts_mm[-60:]
    totals_mm, known_fractions = known_total(60 * last_hour, step_min=1)
    # Rows are counted from 1 here, so that 0 is "none".
    rows = np.arange(1, len(flags) + 1)[:, None]
    last_rows = (np.isfinite(minutes.amounts_mm) * rows).max(axis=0)
    flagged_rows = ((flags > Flag.BLOCKED) * rows).max(axis=0)
    verdicts = observed.verdicts()

    states = {}
    for number in np.argsort(last_rows, kind="stable").tolist():
        station, last_row = observed.stations[number], int(last_rows[number])
        period_min = int(minutes.period_min[last_row - 1, number])
        waited_min = patience_min(period_min, observed.stored.domain.stale_after_min)
        silent = not last_row or bool(len(flags) - last_row > waited_min)
        shown = flagged_rows[number] > max(0, last_row - _SHOWN_MIN - period_min)
        flag = Flag(flags[flagged_rows[number] - 1, number]) if shown else Flag.OK
        verdict = verdicts.get(station.name, "auto")
        state, flag_name, reason = _judged(verdict, silent, flag)
        states[station.name] = StationState(
            **station._asdict(),
            state=state,
            flag=flag_name,
            reason=reason,
            override=verdict,
            last_time=minutes.start + last_row * MINUTE_S if last_row else None,
            last_hour_mm=_rounded(totals_mm[number]),
            known_fraction=round(float(known_fractions[number]), 3),
        )
    return [states[name] for name in sorted(states)]


def _judged(verdict: Verdict, silent: bool, flag: Flag) -> tuple[State, str | None, str]:
    if verdict == "blocked":
        return "blocked", None, Flag.BLOCKED.sentence
    if silent:
        return "silent", None, "No recent amount: the gauge has stopped, or its clock is slow."
    if flag:
        return "flagged", flag.name.lower(), flag.sentence
    return "ok", None, "An operator trusts this gauge." if verdict == "trusted" else flag.sentence


def station_readings(
    observed: StoredObserved, name: str, start: Time, end: Time
) -> list[FlaggedReading]:
    """A gauge's readings that end from `start` to `end`, each with the last flag in its period."""
    found = observed.readings(start - 1, end)
    is_named = np.array([station.name == name for station in observed.stations])
    found = found.select(is_named[found.station] & (found.time >= start) & (found.time <= end))
    minutes = by_minute(found, start - MAX_PERIOD_MIN * MINUTE_S, end)
    flags = readings.load_flags(observed.connection, observed.stored.id, minutes)
    listed = []
    for index, stop in enumerate(minutes.rows_until(found.time)):
        time, period_min = int(found.time[index]), int(found.period_min[index])
        raised = np.trim_zeros(flags[stop - period_min : stop, found.station[index]])
        flag = Flag(raised[-1]).name.lower() if raised.size else None
        rain_mm = _rounded(found.amount_mm[index])
        listed.append(FlaggedReading(time - period_min * MINUTE_S, time, rain_mm, flag))
    return listed


def _rounded(amount_mm: float) -> float | None:
    return None if np.isnan(amount_mm) else round(float(amount_mm), 4)

"""Reads what a domain's rules need from the database, and gives what they find in it."""

import logging
import threading
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import cast

import numpy as np
import shapely

from rainfront.analysis.gauge_steps import GaugeSteps
from rainfront.arrays import Floats, Integers
from rainfront.frames import Forecast
from rainfront.storage import frames, gauge_hours, nowcasts, watches
from rainfront.storage.database import Database, is_outage
from rainfront.storage.domains import StoredDomain
from rainfront.storage.frames import FrameRef
from rainfront.storage.nowcasts import Nowcast
from rainfront.storage.observed import StoredObserved, believed_minutes, stored_observed
from rainfront.storage.packing import unpack_frame
from rainfront.times import HOUR_S, MINUTE_S, Time
from rainfront.watches.definitions import DrawnWatch, Watch
from rainfront.watches.gauges import GaugeRecord, LastReports, Stretch
from rainfront.watches.rules import Finding
from rainfront.watches.survey import RuleKey, Survey
from rainfront.watches.totals import Past

logger = logging.getLogger(__name__)

# Long enough to hold the last reading of any gauge that is not silent.
_RECENT_S = 2 * HOUR_S
_CELLS_KEPT = 30_000_000  # of unpacked frames, within one evaluation


class _Surveys(threading.local):
    """What a survey keeps is named by digests, so it is right for any database."""

    def __init__(self) -> None:
        self.by_domain: dict[str, Survey] = {}


_surveys = _Surveys()


def survey_of(database: Database, stored: StoredDomain) -> Survey:
    earlier = _surveys.by_domain.get(stored.domain.name)
    earlier = earlier if earlier and earlier.domain == stored.domain else None
    known = {each.digest: each for each in earlier.drawn} if earlier else {}
    with database.read() as connection:
        digests = watches.digests(connection, stored)
        if earlier and digests.keys() == known.keys():
            return earlier
        rows = watches.load(connection, stored, [digests[new] for new in digests.keys() - known])
    drawn = [known[digest] for digest in digests.keys() & known]
    for row in rows:
        try:
            watch = Watch.model_validate_json(row.definition)
            drawn.append(DrawnWatch(watch, shapely.from_geojson(row.geometry), row.digest))
        except (ValueError, shapely.errors.ShapelyError):
            logger.exception("watch %s cannot be read, and is blind", row.id)
    survey = Survey(stored.domain, sorted(drawn, key=lambda each: each.watch.id), earlier)
    _surveys.by_domain[stored.domain.name] = survey
    return survey


def on_grid(
    database: Database, stored: StoredDomain, survey: Survey, time: Time, nowcast: Nowcast | None
) -> dict[RuleKey, Finding]:
    """With no `nowcast`, in hindsight. Rules whose evaluation fails are left out."""
    panels = survey.panels if nowcast else survey.hindsight_panels
    found: dict[RuleKey, Finding] = {}
    if not panels:
        return {}
    step_s, depth = stored.domain.step_s, max(panel.depth for _, panel in panels)
    times = range(time, time - depth * step_s, -step_s)
    with database.read() as connection:

        @lru_cache(_CELLS_KEPT // (stored.domain.grid.rows * stored.domain.grid.columns))
        def load(key: Hashable) -> Floats:
            (packed,) = frames.load_packed(connection, stored.id, [cast(FrameRef, key)]).values()
            return np.ascontiguousarray(unpack_frame(packed)[survey.window])

        # The nowcast's own input where it has one, so that a backlog changes no result.
        current = frames.refs_at(connection, stored.id, times)
        refs = {ref.time: ref for ref in (*current, *(nowcast.inputs if nowcast else ()))}
        past = Past(time, [refs.get(each) for each in times], load)
        forecast = _forecast(database, stored, survey, nowcast) if nowcast else None
        for keys, panel in panels:
            try:
                found |= dict(zip(keys, panel.findings(past, forecast), strict=True))
            except Exception as error:
                panel.forget()
                if is_outage(error):
                    raise
                logger.exception(
                    "%d rules are blind, of watch %s among others", len(keys), keys[0][0]
                )
    return found


def _forecast(
    database: Database, stored: StoredDomain, survey: Survey, nowcast: Nowcast
) -> Forecast | None:
    steps = min(nowcast.lead_steps, max(panel.lead_steps for _, panel in survey.panels))
    if not steps:
        return None
    with database.read() as connection:
        chunks = nowcasts.load_chunks(connection, nowcast.id, survey.window)
    return nowcasts.unpack_forecast(
        stored.domain, nowcast, chunks, range(1, steps + 1), survey.window
    )


@dataclass(frozen=True)
class AtGauges:
    findings: dict[RuleKey, Finding] = field(default_factory=dict)
    unsure: dict[RuleKey, frozenset[str]] = field(default_factory=dict)


def at_gauges(
    database: Database,
    stored: StoredDomain,
    survey: Survey,
    time: float,
    *,
    hindsight: bool = False,
) -> AtGauges:
    """For the rules that count observed rain; in hindsight, all do."""
    rules = [
        (each.watch, rule)
        for each in survey.drawn
        for rule in each.watch.rules
        if hindsight or rule.rain != "forecast"
    ]
    with database.read() as connection:
        observed = stored_observed(connection, stored)
        blocked = frozenset(name for name, word in observed.verdicts().items() if word == "blocked")
        numbers, members = survey.gauges(observed.stations, blocked)
        totals = {}
        if windows_min := {rule.window_min for watch, rule in rules if watch.id in members}:
            until = int(time) // MINUTE_S * MINUTE_S
            record = _record(database, observed, numbers, until, windows_min)
            totals = {window_min: record.totals(window_min) for window_min in windows_min}
    found = AtGauges()
    for watch, rule in rules:
        key, unsure = (watch.id, rule.id), set(watch.gauges or ()) - blocked
        if watch.id in members:
            of_window = totals[rule.window_min]
            if finding := of_window.finding(rule, members[watch.id]):
                found.findings[key] = finding
            known = of_window.known_by_name(members[watch.id])
            unsure = {n for n in (*unsure, *known) if known.get(n, 0) < watch.min_known_fraction}
        if unsure:
            found.unsure[key] = frozenset(unsure)
    return found


def _record(
    database: Database,
    observed: StoredObserved,
    numbers: Integers,
    now: Time,
    windows_min: set[int],
) -> GaugeRecord:
    stored = observed.stored
    recent = believed_minutes(observed, (now - _RECENT_S) // HOUR_S * HOUR_S, now)
    # Flags are stored with frames, so the newest minutes have none yet.
    checked = GaugeSteps(stored.domain, observed, now, now).checked.between(recent.start, now)
    recent.amounts_mm[-len(checked.amounts_mm) :] = checked.amounts_mm
    reports = LastReports.of(recent, numbers, stored.domain.stale_after_min)
    in_detail = reports.hours(windows_min, recent.start)
    summed = [end for end, is_detailed in in_detail.items() if not is_detailed]
    hours = gauge_hours.load(database, stored, summed, numbers)
    stretches = [
        hours.get(end) or Stretch.of(believed_minutes(observed, end - HOUR_S, end), numbers)
        for end in in_detail
    ]
    names = [observed.stations[number].name for number in numbers.tolist()]
    return GaugeRecord(names, [*stretches, Stretch.of(recent, numbers)], reports)

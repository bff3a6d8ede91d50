"""Puts the stored evidence before the rule, and tells what is served and why."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from models.catalog import AUTO
from rainfront.storage import candidates, nowcasts, trials
from rainfront.storage.candidates import Choice
from rainfront.storage.domains import StoredDomain
from rainfront.storage.nowcasts import Nowcast
from rainfront.times import Time
from rainfront.trust.evidence import block_start
from rainfront.trust.rule import MEMORY_S, Contest
from rainfront.trust.standing import Standing
from workers.candidates import newest_frame_time
from workers.lineup import Contender, Origin, Runnable, built_in_names, line_up, meant_by

logger = logging.getLogger(__name__)

HISTORY_SHOWN = 100
_END_OF_TIME = 2**53


def review(
    connection: Connection, stored: StoredDomain, lineup: list[Contender], nowcast: Nowcast
) -> Choice | None:
    """The first case of each new block puts the blocks before it to the rule."""
    start, newest = block_start(nowcast.issue_time), trials.newest_start(connection, stored.id)
    if stored.domain.model != AUTO or newest is None or start <= newest:
        return None
    contest = _contest(connection, stored, lineup, start)
    if (switch := contest.review()) is None:
        return None
    times = stored.domain.forecast_times(nowcast.issue_time, nowcast.lead_steps)
    model = AUTO if switch.model == contest.default else switch.model
    due = trials.due_time(connection, stored, times)
    return Choice("switched", model, switch.reason, due, contest.incumbent)


def save_switch(connection: Connection, stored: StoredDomain, switch: Choice) -> None:
    """If verification has fallen behind, the switch holds from the next nowcast."""
    latest = nowcasts.latest(connection, stored.id, _END_OF_TIME)
    due = max(switch.from_time, latest.issue_time + 1 if latest else 0)
    from_time = stored.domain.tick_at_or_before(due - 1) + stored.domain.cadence_s
    candidates.log(connection, stored.id, switch._replace(from_time=from_time))
    logger.info("%s: %s", stored.domain.name, switch.reason)


def _contest(
    connection: Connection, stored: StoredDomain, lineup: list[Contender], now: Time
) -> Contest:
    """On the blocks that start before `now`."""
    keys, default = {each.name: each.key for each in lineup}, lineup[0].name
    switches = candidates.switches(connection, stored.id) if stored.domain.model == AUTO else []
    return Contest(
        stored.domain.trust,
        keys,
        incumbent=switches[0].model if switches and switches[0].model in keys else default,
        default=default,
        blocks=trials.between(connection, stored.id, now - MEMORY_S, now - 1),
        now=now,
        switched_at=switches[0].from_time if switches else None,
        displaced_at={each.displaced: each.from_time for each in switches[::-1] if each.displaced},
    )


class Served(NamedTuple):
    model: str
    chosen_by: Literal["default", "scores", "pin", "configuration"]
    reason: str
    since: Time | None


@dataclass(frozen=True)
class Place:
    """A model's place in the contest."""

    model: str
    origin: Origin
    served: bool
    weights: str | None
    verdict: str
    cases: int
    failed_cases: int
    rain_events: int
    mean_ets: float | None
    reference_mean_ets: float | None
    last_failure: str | None


class Entry(NamedTuple):
    time: Time | None
    action: candidates.Action
    model: str
    reason: str


@dataclass(frozen=True)
class Overview:
    domain: str
    served: Served
    reference: str
    candidates: list[Place]
    history: list[Entry]
    on_demand: list[str]


def overview(connection: Connection, stored: StoredDomain) -> Overview:
    domain, latest = stored.domain, nowcasts.latest(connection, stored.id, _END_OF_TIME)
    lineup = line_up(connection, stored, latest.observed_by if latest else "radar")
    contest = _contest(
        connection, stored, lineup, (trials.newest_start(connection, stored.id) or 0) + 1
    )
    served = _served(connection, stored, contest.default)
    # A folder from the configuration goes by its last part, so that no path leaves the server.
    shown = Runnable(Path(domain.model).name, domain.model).without_location

    def place(contender: Contender, standing: Standing) -> Place:
        is_reference = contender.name == contest.incumbent
        return Place(
            shown(contender.name),
            contender.origin,
            contender.name == served.model,
            contender.weights,
            "The one to beat" if is_reference else shown(contest.verdict(standing)),
            standing.cases,
            standing.failed_cases,
            standing.rain_events,
            standing.mean_ets,
            standing.reference_mean_ets,
            standing.last_failure and shown(standing.last_failure),
        )

    history = [
        Entry(
            each.from_time or None,
            each.action,
            _or_default(each.model, contest.default),
            each.reason,
        )
        for each in candidates.history(connection, stored.id, HISTORY_SHOWN)
    ]
    return Overview(
        domain.name,
        served._replace(model=shown(served.model)),
        shown(contest.incumbent),
        [place(each, contest.standing(each.name)) for each in lineup],
        [each._replace(model=shown(each.model)) for each in history],
        names_on_demand(connection, stored),
    )


def names_on_demand(connection: Connection, stored: StoredDomain) -> list[str]:
    return list(
        dict.fromkeys([AUTO, *built_in_names(), *candidates.by_name(connection, stored.id)])
    )


def _served(connection: Connection, stored: StoredDomain, default: str) -> Served:
    pinning = candidates.last_pinning(connection, stored.id)
    if pinning and pinning.action == "pinned":
        return Served(pinning.model, "pin", pinning.reason, pinning.from_time or None)
    unpinned = pinning.from_time if pinning else 0
    if stored.domain.model != AUTO:
        reason = "The domain's `model` setting names it"
        return Served(default, "configuration", reason, unpinned or None)
    next_issue = newest_frame_time(connection, stored) + stored.domain.cadence_s
    if (switch := candidates.switch_at(connection, stored.id, next_issue)) is None:
        reason = "It is the default for this input, and no candidate has proved better"
        return Served(default, "default", reason, unpinned or None)
    model = _or_default(meant_by(connection, stored, AUTO, next_issue), default)
    since = max(switch.from_time, unpinned) or None
    return Served(model, "scores" if switch.displaced else "default", switch.reason, since)


def _or_default(model: str, default: str) -> str:
    return default if model == AUTO else model

"""What a domain serves and why, and how its other models stand."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from models.catalog import AUTO
from rainfront.storage import candidates, frames, nowcasts, trials
from rainfront.storage.domains import StoredDomain
from rainfront.times import Time
from rainfront.trust.standing import Standing
from workers.trust.lineup import Contender, Origin, line_up, meant_by, names_on_demand
from workers.trust.review import contest_at
from workers.trust.runnable import Runnable

HISTORY_SHOWN = 100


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
    domain, latest = stored.domain, nowcasts.latest(connection, stored.id)
    lineup = line_up(connection, stored, latest.observed_by if latest else "radar")
    contest = contest_at(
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
            shown(_or_default(each.model, contest.default)),
            each.reason,
        )
        for each in candidates.history(connection, stored.id, HISTORY_SHOWN)
    ]
    return Overview(
        domain.name,
        served._replace(model=shown(served.model)),
        shown(contest.incumbent),
        [place(each, contest.standing(each.name)) for each in lineup],
        history,
        names_on_demand(connection, stored),
    )


def _served(connection: Connection, stored: StoredDomain, default: str) -> Served:
    pinning = candidates.last_pinning(connection, stored.id)
    if pinning and pinning.action == "pinned":
        return Served(pinning.model, "pin", pinning.reason, pinning.from_time or None)
    unpinned = pinning.from_time if pinning else 0
    if stored.domain.model != AUTO:
        reason = "The domain's `model` setting names it"
        return Served(default, "configuration", reason, unpinned or None)
    next_issue = frames.newest_time(connection, stored.id) + stored.domain.cadence_s
    if (switch := candidates.switch_at(connection, stored.id, next_issue)) is None:
        reason = "It is the default for this input, and no candidate has proved better"
        return Served(default, "default", reason, unpinned or None)
    model = _or_default(meant_by(connection, stored, AUTO, next_issue), default)
    since = max(switch.from_time, unpinned) or None
    return Served(model, "scores" if switch.displaced else "default", switch.reason, since)


def _or_default(model: str, default: str) -> str:
    return default if model == AUTO else model

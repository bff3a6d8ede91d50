"""Puts the stored evidence before the rule that switches models."""

import logging

from sqlalchemy import Connection

from models.catalog import AUTO
from rainfront.storage import candidates, nowcasts, trials
from rainfront.storage.candidates import Choice
from rainfront.storage.domains import StoredDomain
from rainfront.storage.nowcasts import Nowcast
from rainfront.times import Time
from rainfront.trust.evidence import block_start
from rainfront.trust.rule import MEMORY_S, Contest
from workers.trust.lineup import Contender

logger = logging.getLogger(__name__)


def review(
    connection: Connection, stored: StoredDomain, lineup: list[Contender], nowcast: Nowcast
) -> Choice | None:
    """The first case of each new block puts the blocks before it to the rule."""
    start, newest = block_start(nowcast.issue_time), trials.newest_start(connection, stored.id)
    if stored.domain.model != AUTO or newest is None or start <= newest:
        return None
    contest = contest_at(connection, stored, lineup, start)
    if (switch := contest.review()) is None:
        return None
    times = stored.domain.forecast_times(nowcast.issue_time, nowcast.lead_steps)
    model = AUTO if switch.model == contest.default else switch.model
    due = trials.due_time(connection, stored, times)
    return Choice("switched", model, switch.reason, due, contest.incumbent)


def save_switch(connection: Connection, stored: StoredDomain, switch: Choice) -> None:
    """If verification has fallen behind, the switch holds from the next nowcast."""
    latest = nowcasts.latest(connection, stored.id)
    due = max(switch.from_time, latest.issue_time + 1 if latest else 0)
    from_time = stored.domain.tick_at_or_before(due - 1) + stored.domain.cadence_s
    candidates.log(connection, stored.id, switch._replace(from_time=from_time))
    logger.info("%s: %s", stored.domain.name, switch.reason)


def contest_at(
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

"""When each rule's total was reached in settled rain, and the scores of alerts that follow."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import Connection, select

from rainfront.storage.database import upsert
from rainfront.storage.domains import StoredDomain
from rainfront.storage.tables import alerts, frames, watch_boards, watch_truth
from rainfront.times import DAY_S, Time
from rainfront.watches.alerts import status_of
from rainfront.watches.scoring import Score, Spell, Stand
from rainfront.watches.survey import RuleKey

_TRUTH = watch_truth.c
# A watch's alerts can belong to events this far outside the period that is asked for.
_MARGIN_S = 7 * DAY_S


def verified_time(connection: Connection, stored: StoredDomain) -> Time | None:
    query = select(watch_boards.c.verified_time).where(watch_boards.c.domain_id == stored.id)
    return connection.scalar(query)


def settled_steps(
    connection: Connection, stored: StoredDomain, after: Time, limit: int
) -> list[Time]:
    """The next frames on whole steps, up to the first that may still change."""
    domain, time = stored.domain, frames.c.time
    on_step = (time - domain.offset_s) % domain.step_s == 0
    query = select(time, frames.c.settled).where(frames.c.domain_id == stored.id, time > after)
    rows = connection.execute(query.where(on_step).order_by(time).limit(limit)).all()
    open_from = next((place for place, row in enumerate(rows) if not row.settled), len(rows))
    return [row.time for row in rows[:open_from]]


def spells(
    connection: Connection, stored: StoredDomain, start: Time, end: Time
) -> dict[RuleKey, list[Spell]]:
    """Those that overlap a period, oldest first."""
    query = select(watch_truth).where(_TRUTH.domain == stored.domain.name)
    query = query.where(_TRUTH.end_time >= start, _TRUTH.start_time <= end)
    found = defaultdict(list)
    for row in connection.execute(query.order_by(_TRUTH.start_time)):
        found[row.watch_id, row.rule_id].append(Spell(row.start_time, row.end_time, row.reached))
    return found


def save(
    connection: Connection, stored: StoredDomain, new: Iterable[tuple[RuleKey, Spell]], until: Time
) -> None:
    rows = [
        {"domain": stored.domain.name, "watch_id": watch_id, "rule_id": rule_id}
        | {"start_time": spell.start, "end_time": spell.end, "reached": spell.reached}
        for (watch_id, rule_id), spell in new
    ]
    upsert(connection, watch_truth, rows)
    upsert(connection, watch_boards, [{"domain_id": stored.id, "verified_time": until}])


def scores(
    connection: Connection, stored: StoredDomain, start: Time, end: Time
) -> dict[str, Score]:
    """By watch, removed ones included."""
    truth, stands = (
        spells(connection, stored, start - _MARGIN_S, end + _MARGIN_S),
        defaultdict(list),
    )
    names = "watch_id", "rule_id", "raised_time", "changed_time", "standing", "change"
    query = select(*(alerts.c[name] for name in names)).where(
        alerts.c.domain == stored.domain.name,
        alerts.c.exercise == (status_of(stored.domain) == "Exercise"),
        alerts.c.raised_time <= end + _MARGIN_S,
        alerts.c.standing | (alerts.c.changed_time >= start),
    )
    for watch_id, rule_id, raised, changed, standing, change in connection.execute(query):
        stand = Stand(raised, None if standing else changed, change == "withdrawn")
        stands[watch_id, rule_id].append(stand)
    found: dict[str, Score] = defaultdict(Score)
    for key in truth.keys() | stands.keys():
        found[key[0]].add_rule(stands[key], truth[key], stored.domain.step_s, range(start, end + 1))
    return found

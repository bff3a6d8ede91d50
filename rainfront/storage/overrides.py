"""The log of operators' verdicts on gauges. It goes by a domain's name, so it outlives a grid."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from rainfront.gauge_minutes import Override, Verdict
from rainfront.storage.tables import overrides
from rainfront.times import Time


class Entry(NamedTuple):
    station: str
    verdict: Verdict
    time: Time
    note: str
    created_at: float


def add(connection: Connection, domain: str, override: Override, note: str) -> None:
    row = Entry(*override, note, time.time())._asdict()
    connection.execute(insert(overrides), {"domain": domain, **row})


def log(connection: Connection, domain: str) -> list[Entry]:
    """Oldest first."""
    query = select(*(overrides.c[name] for name in Entry._fields))
    rows = connection.execute(query.where(overrides.c.domain == domain).order_by(overrides.c.id))
    return [Entry(*row) for row in rows]


def in_force(connection: Connection, domain: str, after: Time) -> list[Override]:
    """Of each gauge, the verdict that stands at `after` and those that follow it."""
    standing: dict[str, list[Override]] = {}
    for entry in log(connection, domain):
        earlier = standing.get(entry.station, []) if entry.time > after else []
        standing[entry.station] = [*earlier, Override(entry.station, entry.verdict, entry.time)]
    return [override for of_gauge in standing.values() for override in of_gauge]

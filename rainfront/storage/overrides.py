"""The log of operators' verdicts on gauges. It goes by a domain's name, so it outlives a grid."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from rainfront.analysis.observed import Verdict
from rainfront.storage.tables import overrides


class Entry(NamedTuple):
    station: str
    verdict: Verdict
    note: str
    created_at: float


def add(connection: Connection, domain: str, station: str, verdict: Verdict, note: str) -> None:
    row = Entry(station, verdict, note, time.time())._asdict()
    connection.execute(insert(overrides), {"domain": domain, **row})


def log(connection: Connection, domain: str) -> list[Entry]:
    """Oldest first."""
    query = select(*(overrides.c[name] for name in Entry._fields))
    rows = connection.execute(query.where(overrides.c.domain == domain).order_by(overrides.c.id))
    return [Entry(*row) for row in rows]


def in_force(connection: Connection, domain: str) -> dict[str, Verdict]:
    return {entry.station: entry.verdict for entry in log(connection, domain)}

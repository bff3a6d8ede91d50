"""Each domain's row: its version, its clock, and when it next needs attention."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.exc import IntegrityError

from rainfront.clock import Clock
from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.grid import Grid
from rainfront.storage.database import Database
from rainfront.storage.tables import domains
from rainfront.times import Time


@dataclass(frozen=True)
class StoredDomain:
    """A domain, and the id under which its data are stored."""

    id: int
    domain: Domain


def register(database: Database, domain: Domain) -> StoredDomain:
    try:
        with database.write() as connection:
            return _register(connection, domain)
    except IntegrityError:  # another process registered it at the same moment
        with database.write() as connection:
            return _register(connection, domain)


def find(connection: Connection, domain: Domain) -> StoredDomain:
    """For commands beside the service, which must not register a domain that it never ran."""
    if (domain_id := _id_of(connection, domain)) is None:
        raise InputError(f"the service has never run {domain.name} on this grid and step")
    return StoredDomain(domain_id, domain)


def _id_of(connection: Connection, domain: Domain) -> int | None:
    this = domains.c.name == domain.name, domains.c.version == domain.version
    return connection.scalar(select(domains.c.id).where(*this))


def _register(connection: Connection, domain: Domain) -> StoredDomain:
    if (domain_id := _id_of(connection, domain)) is None:
        row = {
            "name": domain.name,
            "version": domain.version,
            "settings": domain.model_dump(mode="json"),
        }
        statement = insert(domains).values(**row, clock_set_at=0, clock_confirmed=False)
        domain_id = connection.execute(statement.returning(domains.c.id)).scalar_one()
    return StoredDomain(domain_id, domain)


def other_versions(connection: Connection, stored: StoredDomain) -> list[StoredDomain]:
    """Each on its own grid and step, and otherwise with the settings of the present one."""
    others = domains.c.name == stored.domain.name, domains.c.id != stored.id
    found = connection.execute(select(domains.c.id, domains.c.settings).where(*others))
    return [
        StoredDomain(domain_id, stored.domain.model_copy(update=_meaning(settings)))
        for domain_id, settings in found
    ]


def _meaning(settings: dict[str, Any]) -> dict[str, Any]:
    rhythm = ("step_min", "cadence_min", "horizon_min", "offset_s", "replay", "synthetic")
    return {"grid": Grid(**settings["grid"])} | {name: settings[name] for name in rhythm}


def read_clock(connection: Connection, stored: StoredDomain, *, lock: bool = False) -> Clock:
    """With `lock`, under the domain's lock."""
    if not (stored.domain.replay or lock):
        return Clock(replay=False)
    columns = domains.c.data_time, domains.c.clock_set_at, domains.c.clock_confirmed
    query = select(*columns).where(domains.c.id == stored.id)
    # The weaker of the row locks, which lets uploads that refer to the row go on.
    row = connection.execute(query.with_for_update(key_share=True) if lock else query).one()
    return Clock(stored.domain.replay, *row)


def lock(connection: Connection, stored: StoredDomain) -> None:
    """Other writers of this domain wait until the transaction ends."""
    read_clock(connection, stored, lock=True)


def domain_now(connection: Connection, stored: StoredDomain) -> Time:
    """0 in a replay that has had no data yet."""
    return int(read_clock(connection, stored).now(time.time()) or 0)


def newest_tick(connection: Connection, stored: StoredDomain) -> float:
    return read_clock(connection, stored).newest_tick(time.time())


def save_clock(connection: Connection, domain_id: int, clock: Clock, wake_at: float | None) -> None:
    connection.execute(
        update(domains).where(domains.c.id == domain_id),
        {
            "data_time": clock.data_time,
            "clock_set_at": clock.set_at,
            "clock_confirmed": clock.confirmed,
            "wake_at": wake_at,
        },
    )


def due_to_wake(connection: Connection, domain_ids: list[int], wall_time: float) -> list[int]:
    due = select(domains.c.id).where(domains.c.id.in_(domain_ids), domains.c.wake_at <= wall_time)
    return list(connection.scalars(due))


def clear_wake(connection: Connection, domain_id: int, wall_time: float) -> bool:
    """False if someone else was first, or if the domain is being worked on now."""
    due = select(domains.c.id).where(domains.c.id == domain_id, domains.c.wake_at <= wall_time)
    if connection.scalar(due.with_for_update(key_share=True, skip_locked=True)) is None:
        return False
    connection.execute(update(domains).where(domains.c.id == domain_id).values(wake_at=None))
    return True
